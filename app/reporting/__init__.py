"""Results and audits rendered as text, plots and HTML."""
