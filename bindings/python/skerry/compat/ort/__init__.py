"""ONNX Runtime's options, providers, backend, quantizer and training interfaces."""
