"""Constants that the command line needs without importing the rest of the package."""

VERSION = "0.2.0"
DEFAULT_STORE = "duelrank.db"
