"""A language model's decoding loop, in Skerry, ONNX Runtime and llama.cpp."""
