"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "resources",
        sa.Column("id", sa.String),
        sa.Column("type", sa.String, nullable=False),
        sa.Column("job_id", sa.String),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("info", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_resources"),
        sa.Index("ix_resources_type", "type", "id"),
    )
    op.create_table(
        "chunks",
        _reference("chunks", "resource_id", "resources", "CASCADE"),
        sa.Column("part", sa.String),
        sa.Column("start", sa.BigInteger),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("resource_id", "part", "start", name="pk_chunks"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Chunks arrive compressed; trying again would only slow uploads.
        op.execute("ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL")
    op.create_table(
        "aliases",
        sa.Column("name", sa.String),
        _reference("aliases", "model_id", "resources", index=True),
        sa.PrimaryKeyConstraint("name", name="pk_aliases"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String),
        sa.Column("idempotency_key", sa.String),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("stage", sa.String),
        sa.Column("error", sa.JSON),
        *(
            _reference("jobs", column, "resources", "SET NULL", index=True)
            for column in ("weights_id", "model_id", "dataset_id")
        ),
        sa.Column("peak_memory_mb", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("idempotency_key", name="uq_jobs_idempotency_key"),
    )
    op.create_table(
        "reports",
        _reference("reports", "job_id", "jobs", "CASCADE"),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("job_id", name="pk_reports"),
    )
    op.create_table(
        "job_inputs",
        _reference("job_inputs", "job_id", "jobs", "CASCADE"),
        _reference("job_inputs", "resource_id", "resources", index=True),
        sa.PrimaryKeyConstraint("job_id", "resource_id", name="pk_job_inputs"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String),
        sa.Column("beat", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )


def _reference(
    table: str, column: str, parent: str, ondelete: str | None = None, *, index: bool = False
) -> sa.Column[str]:
    key = sa.ForeignKey(f"{parent}.id", name=f"fk_{table}_{column}", ondelete=ondelete)
    return sa.Column(column, sa.String, key, nullable=ondelete == "SET NULL", index=index)
