"""Drawing what `evaluation` measured: tables, charts and the HTML report."""
