"""Which models hold which text encoder, so that an encoder can go with the last of them."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    holder = sa.ForeignKey("resources.id", name="fk_attachment_uses_resource_id", ondelete="CASCADE")
    held = sa.ForeignKey("resources.id", name="fk_attachment_uses_digest")
    uses = op.create_table(
        "attachment_uses",
        sa.Column("resource_id", sa.String, holder),
        sa.Column("digest", sa.String, held, index=True),
        sa.PrimaryKeyConstraint("resource_id", "digest", name="pk_attachment_uses"),
    )
    resources = sa.table("resources", sa.column("id"), sa.column("type"))
    chunks = sa.table("chunks", *map(sa.column, ("resource_id", "part", "start", "data")))
    connection = op.get_bind()

    def ids(*types: str) -> list[str]:
        return list(connection.scalars(sa.select(resources.c.id).where(resources.c.type.in_(types))))

    digests = ids("attachment")
    for resource_id in ids("model", "weights") if digests else []:
        pieces = sa.select(chunks.c.data).where(chunks.c.resource_id == resource_id)
        content = b"".join(connection.scalars(pieces.order_by(chunks.c.part, chunks.c.start)))
        for digest in digests:
            if digest.encode() in content:
                connection.execute(uses.insert().values(resource_id=resource_id, digest=digest))
    is_unused = resources.c.id.not_in(sa.select(uses.c.digest))
    connection.execute(resources.delete().where(resources.c.type == "attachment", is_unused))
