"""Looking for damage in a session, and setting it aside."""

from turnkeep._engine import damage
from turnkeep._engine.catalogue import Catalogue
from turnkeep._engine.stored_form import Tolerance


def verify(catalogue: Catalogue, session_id: str, repair: bool, accept_edits: bool = False) -> list[str]:
    """The damage in one session. With `repair`, damaged bytes are set aside so that the rest opens.

    With `accept_edits`, whatever is well formed and only fails its checksum is taken as it is.
    """
    whole = catalogue.unscoped()
    engine = whole.engine(session_id, Tolerance(lost_files=True))
    if catalogue.scope is not None and catalogue.owner_of(session_id) != catalogue.scope:
        raise engine.not_found()
    # Only a session that needs mending is held against writers.
    if (problems := damage.find_damage(engine)) and (repair or accept_edits):
        engine.lifetime.expect_open()
        damage.mend(
            whole.engine(session_id, Tolerance(accept_edits, repair)),
            whole.owner_of(session_id),
            whole.parent_of(session_id),
        )
    return problems
