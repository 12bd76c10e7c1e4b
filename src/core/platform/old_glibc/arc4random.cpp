// For the board's program that is linked against glibc. Debian 12's libstdc++.a calls arc4random
// for std::random_device, and glibc has that only from 2.36 on. JetPack 6 has 2.35.

#include <unistd.h>

#include <cstdint>
#include <cstdlib>

extern "C" std::uint32_t arc4random() noexcept {
  std::uint32_t number = 0;
  if (getentropy(&number, sizeof number) != 0) std::abort();  // As glibc's own does
  return number;
}
