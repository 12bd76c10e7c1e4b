"""The providers that compile for an accelerator and emulate it, with TIDL's options."""
