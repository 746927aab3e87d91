"""Studies in the browser: the server, and the pages of the judges and the organiser."""
