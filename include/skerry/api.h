#pragma once

/// Marks a class or function as part of the public interface. The build reads these marks to decide
/// which symbols the libraries offer to other programs.
#define SKERRY_API __attribute__((visibility("default")))
