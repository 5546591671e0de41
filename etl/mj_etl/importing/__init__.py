"""Finding logs in files, folders, archives and databases, and putting them into the store."""

from mj_etl.importing.importer import ImportReport, import_paths
from mj_etl.importing.rejection import Reason, Rejection
from mj_etl.importing.walk import find_logs

__all__ = ["ImportReport", "Reason", "Rejection", "find_logs", "import_paths"]
