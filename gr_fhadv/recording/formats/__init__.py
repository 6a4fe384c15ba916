"""Captures that are not SigMF. Each module describes one format in SigMF's terms, so that one reader serves all."""
