"""What only the command offers, for tests that have a store or a session in hand."""

from turnkeep._api.session import engine_of, session_on
from turnkeep._api.store import catalogue_of
from turnkeep._operations import copy as copying
from turnkeep._operations import verify as verifying
from turnkeep._operations.export import export
from turnkeep._operations.import_history import import_history
from turnkeep._transcripts.registry import TRANSCRIPTS


def verify(store, session_id, repair, accept_edits=False):
    return verifying.verify(catalogue_of(store), session_id, repair, accept_edits)


def copy(source, target, session_id):
    return copying.copy(catalogue_of(source), catalogue_of(target), session_id)


def export_opencode(session):
    return export(engine_of(session), TRANSCRIPTS["opencode"]).document


def import_source(store, source, *settings, **named):
    engine, created = import_history(catalogue_of(store), source, *settings, **named)
    return session_on(catalogue_of(store), engine), created
