#include "backends/gpu/launch/disk_cache.h"

#include "backends/gpu/driver/wrapped_driver.h"
#include "core/platform/files/atomic_file.h"

namespace skerry::gpu {
namespace {

TEST(GpuDiskCache, IgnoresADamagedEntry) {
  const ScopedCache cache;
  keep_cached("key", "a binary");
  EXPECT_EQ(read_cached("key"), "a binary");
  EXPECT_EQ(read_cached("another key"), "");
  for (const int bytes : {36, 5}) {
    resize_file(cache.folder.path() / entry_name("key"), bytes);
    EXPECT_EQ(read_cached("key"), "");
  }
}

TEST(GpuDiskCache, DropsWhatWasUsedLongestAgoAndNothingElse) {
  const ScopedCache cache;
  const std::filesystem::path& folder = cache.folder.path();
  write_file(folder / "notes.txt", std::string(1000, 'x'));
  for (int hours = 3; const char* key : {"a", "b", "c"}) {
    keep_cached(key, std::string(68, 'x'));
    last_write_time(folder / entry_name(key),
                    last_write_time(folder) - std::chrono::hours(hours--));
  }
  read_cached("a");
  trim_cache(250);
  EXPECT_NE(read_cached("a"), "");
  EXPECT_EQ(read_cached("b"), "");
  EXPECT_NE(read_cached("c"), "");
  EXPECT_TRUE(is_there(folder / "notes.txt"));
}

TEST(GpuDiskCache, DoesWithoutAFolderThatItCannotWrite) {
  const ScopedVariable variable("SKERRY_GPU_CACHE", "/dev/null/cache");
  keep_cached("key", "a binary");
  EXPECT_EQ(read_cached("key"), "");
}

}  // namespace
}  // namespace skerry::gpu
