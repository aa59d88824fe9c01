"""Ingest, nightly and reprocess as plain functions, and the worker processes that serve them."""
