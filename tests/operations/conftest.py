from tests.api.twins import any_store, either_store

__all__ = ["any_store", "either_store"]
