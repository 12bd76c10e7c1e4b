"""`Project` and `Deployment`, which have the interface of `onnc.bench`."""
