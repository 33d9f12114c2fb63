"""Other agents' logs, and Tablua's own JSON Lines form, read into a record."""

from tablua.importers.load import FileReport, Imported, PassedOver, import_logs

__all__ = ["FileReport", "Imported", "PassedOver", "import_logs"]
