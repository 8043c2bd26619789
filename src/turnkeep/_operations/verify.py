"""Looking for damage in a session, and setting it aside."""

from turnkeep._engine import damage
from turnkeep._engine.catalogue import Catalogue


def verify(catalogue: Catalogue, session_id: str, repair: bool) -> list[str]:
    """The damage in one session. With `repair`, damaged bytes are set aside so that the rest opens."""
    engine = catalogue.engine(session_id)
    if catalogue.scope is not None and catalogue.owner_of(session_id) != catalogue.scope:
        raise engine.not_found()
    # Only a session that needs repair is held against writers.
    if not (problems := damage.find_damage(engine)) or not repair:
        return problems
    return damage.set_damage_aside(
        engine, catalogue.unscoped().engine(session_id), catalogue.owner_of(session_id)
    )
