#include "mutate.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <vector>

namespace skerry {
namespace {

using Wire = protozero::pbf_wire_type;
using Random = std::mt19937_64;

/// With no schema at hand, any bytes that parse as a message are taken for one.
struct Field {
  std::uint32_t tag = 0;
  Wire wire = Wire::length_delimited;
  std::uint64_t place = 0;  ///< The last tags on the way here, which stand for the field's meaning
  std::uint64_t number = 0;
  std::string bytes;
  std::vector<Field> fields;
};

constexpr int max_depth = 24;
constexpr std::size_t fields_kept = 2048;

void parse(Field& parent, int depth) {
  if (depth == max_depth) return;
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(parent.bytes); reader.next();) {
      Field& field = fields.emplace_back(
          Field{reader.tag(), reader.wire_type(), (parent.place << 8 | reader.tag()) & 0xFFFFFF});
      switch (field.wire) {
        case Wire::varint: field.number = reader.get_uint64(); break;
        case Wire::fixed32: field.number = reader.get_fixed32(); break;
        case Wire::length_delimited: field.bytes = reader.get_string(); break;
        default: return;
      }
    }
  } catch (const protozero::exception&) {
    return;
  }
  parent.fields = std::move(fields);
  parent.bytes.clear();
  // Names are text, and ONNX's messages nearly all start with a low tag.
  for (Field& field : parent.fields) {
    if (!field.bytes.empty() && static_cast<unsigned char>(field.bytes[0]) <= 0x22) {
      parse(field, depth + 1);
    }
  }
}

std::string serialize(const Field& parent) {
  std::string bytes = parent.bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : parent.fields) {
    switch (field.wire) {
      case Wire::varint: writer.add_uint64(field.tag, field.number); break;
      case Wire::fixed32: writer.add_fixed32(field.tag, field.number); break;
      default: writer.add_string(field.tag, serialize(field));
    }
  }
  return bytes;
}

struct Site {
  std::vector<Field>* siblings;
  std::ptrdiff_t index;

  Field& field() const { return (*siblings)[index]; }
};

void list_sites(Field& parent, std::vector<Site>& sites) {
  for (std::ptrdiff_t i = 0; i < std::ssize(parent.fields); ++i) {
    sites.push_back({&parent.fields, i});
    list_sites(parent.fields[i], sites);
  }
}

std::uint64_t awkward_integer(std::uint64_t old, Random& random) {
  constexpr int powers[] = {8, 16, 31, 32, 40, 62, 63};
  const std::uint64_t large = (std::uint64_t{1} << powers[random() % 7]) - random() % 2;
  const std::uint64_t choices[] = {0,     old + 1, old - 1, random() % 25, -(random() % 5),
                                   large, -large};
  return choices[random() % 7];
}

float awkward_float(Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr float choices[] = {
      0, 0.3F, 2.5F, 1e-30F, 1e10F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  return choices[random() % 8] * (random() % 3 == 0 ? -1.0F : 1.0F);
}

/// Changes a number, or one element of a tensor's data.
void change_value(Field& field, Random& random) {
  std::string& bytes = field.bytes;
  const float real = awkward_float(random);
  if (field.wire == Wire::varint) {
    field.number = awkward_integer(field.number, random);
  } else if (field.wire == Wire::fixed32) {
    std::memcpy(&field.number, &real, 4);
  } else if (bytes.size() >= 8 && random() % 3 != 0) {
    char* element = &bytes[random() % (bytes.size() / 8) * 8];
    std::uint64_t value = 0;
    std::memcpy(&value, element, 8);
    value = awkward_integer(value, random);
    std::memcpy(element, &value, 8);
  } else if (bytes.size() >= 4) {
    std::memcpy(&bytes[random() % (bytes.size() / 4) * 4], &real, 4);
  }
}

void change(Field& root, Random& random) {
  std::vector<Site> sites;
  list_sites(root, sites);
  if (sites.empty()) return;
  const auto any = [&] { return sites[random() % sites.size()]; };
  const auto any_that = [&](const auto& test) {
    Site site = any();
    for (int tries = 0; tries < 50 && !test(site.field()); ++tries) site = any();
    return site;
  };

  // Fields of earlier messages carry operators and attributes from one model to another.
  static std::map<std::uint64_t, std::vector<Field>> seen;
  if (const Field& field = any().field(); serialize(field).size() < 200) {
    std::vector<Field>& kept = seen[field.place];
    (kept.size() < fields_kept ? kept.emplace_back() : kept[random() % fields_kept]) = field;
  }

  const Site site = any();
  const std::vector<Field>& others = seen[site.field().place];
  const Field other = others.empty() ? site.field() : others[random() % others.size()];
  const auto is_alike = [&](const Field& field) { return field.place == other.place; };
  constexpr std::uint32_t raw_data = 9;
  const auto is_number = [](const Field& field) { return field.wire != Wire::length_delimited; };
  const auto is_data = [](const Field& field) { return field.tag == raw_data; };
  switch (random() % 10) {
    case 0: site.siblings->erase(site.siblings->begin() + site.index); break;
    case 1: site.siblings->insert(site.siblings->begin() + site.index, other); break;
    case 2:
    case 3: site.field() = other; break;
    case 4: site.field() = Field(any_that(is_alike).field()); break;
    case 5:
    case 6: change_value(any_that(is_data).field(), random); break;
    default: change_value(any_that(is_number).field(), random);
  }
}

}  // namespace

std::string mutate_message(std::string_view message, unsigned seed) {
  Random random(seed);
  Field root{.bytes = std::string(message)};
  parse(root, 0);
  do {
    change(root, random);
  } while (random() % 2 == 0);
  return serialize(root);
}

}  // namespace skerry
