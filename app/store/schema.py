"""The tables. A change here needs a migration."""

import re
import secrets
import time

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

# Data sets, weights and models. None changes once it is stored. Times are seconds since 1970.
resources = sa.Table(
    "resources",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("type", sa.String, nullable=False),
    sa.Column("job_id", sa.String),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("info", sa.JSON, nullable=False),
    sa.Column("summary", sa.JSON(none_as_null=True)),  # What a list shows, if not all of `info`.
    sa.Index(None, "type", "id"),
)

chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("resource_id", sa.ForeignKey("resources.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("part", sa.String, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# An attachment is a resource whose id is its digest. It lasts while a model or a scorer holds it.
attachment_uses = sa.Table(
    "attachment_uses",
    metadata,
    sa.Column("resource_id", sa.ForeignKey("resources.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.ForeignKey("resources.id"), primary_key=True, index=True),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("model_id", sa.ForeignKey("resources.id"), nullable=False, index=True),
)

# The models that each alias has named, in the order of `step`. The last is the present one.
alias_history = sa.Table(
    "alias_history",
    metadata,
    sa.Column("step", sa.Integer, primary_key=True),
    sa.Column("name", sa.ForeignKey("aliases.name", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("model_id", sa.ForeignKey("resources.id", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("rolled_back", sa.Boolean, nullable=False, server_default=sa.false()),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("idempotency_key", sa.String, unique=True),
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("status", sa.String, nullable=False, index=True),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("stage", sa.String),
    sa.Column("error", sa.JSON(none_as_null=True)),
    sa.Column("weights_id", sa.ForeignKey("resources.id", ondelete="SET NULL"), index=True),
    sa.Column("model_id", sa.ForeignKey("resources.id", ondelete="SET NULL"), index=True),
    sa.Column("dataset_id", sa.ForeignKey("resources.id", ondelete="SET NULL"), index=True),
    sa.Column("peak_memory_mb", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("interruptions", sa.Integer, nullable=False, server_default="0"),
    sa.Column("parent_id", sa.String, index=True),  # Of a part, which lasts only until its job ends.
)

callbacks = sa.Table(
    "callbacks",
    metadata,
    sa.Column("job_id", sa.String, primary_key=True),
    sa.Column("job", sa.JSON, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False, index=True),
)

reports = sa.Table(
    "reports",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# What unfinished jobs read. The foreign key is what keeps it from being deleted.
job_inputs = sa.Table(
    "job_inputs",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("resource_id", sa.ForeignKey("resources.id"), primary_key=True, index=True),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("beat", sa.BigInteger, nullable=False),
)


def new_id(prefix: str) -> str:
    """Ids sort by age, which is what lets one serve as a list's cursor."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def made_at(id_: str) -> float:
    return int(id_.partition("_")[2][:14], 16) / 1e6


ID_PATTERN = r"^[a-z]{2,3}_[0-9a-f]{24}$"


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None
