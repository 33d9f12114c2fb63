"""The record as one self-contained page."""

from tablua.report.contents import Report, gather
from tablua.report.page import write_report

__all__ = ["Report", "gather", "write_report"]
