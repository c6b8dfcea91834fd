#include "tests/instructions/harness/forms.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

namespace heddle::instructions {
namespace {

// The comments at the top of forms.txt and effects_test.cpp say what a form may use of this.
constexpr const char* kPrologue = R"(.version 8.5
.target sm_90
.address_size 64
.global .align 128 .b8 global_cells[524288];
.shared .align 128 .b8 shared_cells[8192];
.const .align 16 .b32 constants[8] = {2, 0x80000003, 5, 0xfff7, 11, 13, 0x3f800000, 19};
.global .align 16 .b32 unchanging[4] = {23, 0x80000029, 31, 0xffff0025};
.extern .func (.param .b64 memory) malloc(.param .b64 size);
.extern .func free(.param .b64 memory);
.func (.param .b32 d) triple(.param .b32 a) {
  .reg .b32 x;
  ld.param.b32 x, [a];
  mul.lo.u32 x, x, 3;
  st.param.b32 [d], x;
}
.func (.param .b32 d) fibonacci(.param .b32 a) {
  .reg .b32 n, x, y;
  .reg .pred small;
  .param .b32 argument, result;
  ld.param.b32 n, [a];
  st.param.b32 [d], n;
  setp.lt.u32 small, n, 2;
  @small ret;
  sub.u32 n, n, 1;
  st.param.b32 [argument], n;
  call (result), fibonacci, (argument);
  ld.param.b32 x, [result];
  sub.u32 n, n, 1;
  st.param.b32 [argument], n;
  call (result), fibonacci, (argument);
  ld.param.b32 y, [result];
  add.u32 x, x, y;
  st.param.b32 [d], x;
}
.func (.param .b32 d) invert(.param .b32 a) {
  .reg .b32 x;
  ld.param.b32 x, [a];
  not.b32 x, x;
  st.param.b32 [d], x;
}
.visible .entry forms(.param .u64 memory) {
.reg .b32 t, u, scratch;
.reg .f32 f, g;
.reg .pred p;
.reg .b64 base, at16, at32, at64, x, y;
.reg .b64 own_global, own_shared, own_local, generic_global, generic_shared, generic_local;
.reg .b64 warp_global, warp_shared, block_global, block_shared;
.local .align 16 .b8 local_cell[64];
ld.param.u64 base, [memory];
cvta.to.global.u64 base, base;
mov.u32 t, %ctaid.x;
mov.u32 u, %ntid.x;
mov.u32 scratch, %tid.x;
mad.lo.s32 t, t, u, scratch;
mad.wide.s32 at16, t, 2, base;
mad.wide.s32 at32, t, 4, base;
mad.wide.s32 at64, t, 8, base;
mov.u64 x, global_cells;
mad.wide.u32 own_global, t, 64, x;
mul.wide.u32 x, scratch, 64;
sub.u64 block_global, own_global, x;
mov.u64 block_shared, shared_cells;
add.u64 own_shared, block_shared, x;
and.b64 x, x, -2048;
add.u64 warp_global, block_global, x;
add.u64 warp_shared, block_shared, x;
mov.u64 own_local, local_cell;
cvta.global.u64 generic_global, own_global;
cvta.shared.u64 generic_shared, own_shared;
cvta.local.u64 generic_local, own_local;
)";

std::string registerOf(size_t row) { return "%v" + std::to_string(row); }

std::string registerType(const Kind& kind) {
  if (kind.name == "pred") return kind.name;
  const bool typed = kind.name.starts_with("f32") || kind.name.starts_with("f64");
  return (typed ? "f" : "b") + std::to_string(kind.bits);
}

}  // namespace

void expand(const std::string& line, const Names& names, std::vector<std::string>& forms) {
  const size_t open = line.find('{');
  if (open == std::string::npos) {
    forms.push_back(line);
    return;
  }
  const std::string braced = line.substr(open, line.find('}') + 1 - open);
  const std::string inside = braced.substr(1, braced.size() - 2);
  const bool named = inside.find('|') == std::string::npos;
  std::istringstream choices((named ? names.at(inside) : inside) + "|");
  for (std::string choice; std::getline(choices, choice, '|');) {
    std::string chosen = line;
    for (size_t at = open; at != std::string::npos; at = chosen.find(braced)) {
      chosen.replace(at, braced.size(), choice);
      if (!named) break;
    }
    expand(chosen, names, forms);
  }
}

std::map<std::string, std::vector<std::string>> readForms(const std::string& path) {
  std::map<std::string, std::vector<std::string>> groups;
  Names names;
  std::string group;
  std::ifstream file(path);
  for (std::string line; std::getline(file >> std::ws, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.starts_with('[')) {
      group = line.substr(1, line.size() - 2);
    } else if (line.starts_with("let ")) {
      const size_t equals = line.find(" = ");
      names[line.substr(4, equals - 4)] = line.substr(equals + 3);
    } else if (!line.starts_with('#')) {
      expand(line, names, groups[group]);
    }
  }
  return groups;
}

std::vector<std::span<const std::string>> batchesOf(std::span<const std::string> forms) {
  constexpr size_t kFormsInBatch = 32;
  std::vector<std::span<const std::string>> batches;
  for (size_t first = 0; first < forms.size(); first += kFormsInBatch) {
    batches.push_back(forms.subspan(first, std::min(kFormsInBatch, forms.size() - first)));
  }
  return batches;
}

Batch::Batch(std::span<const std::string> forms) : ptx_(kPrologue) {
  for (const std::string& form : forms) addForm(form);
  ptx_ += "ret;\n}\n";
}

std::string Batch::addOperand(const std::string& word, Operands& operands) {
  const size_t star = word.find('*');
  if (star != std::string::npos) {
    std::string elements;
    for (int count = std::stoi(word.substr(star + 1)); count > 0; --count) {
      elements += addOperand(word.substr(0, star), operands) + (count > 1 ? ", " : "");
    }
    return "{" + elements + "}";
  }
  const Kind kind(word.substr(1));
  // A predicate takes no slot, so that the other inputs still meet in all their edge values.
  auto& rows = word[0] == '$' ? operands.inputs : operands.outputs;
  const auto slot = std::ranges::count_if(
      rows, [&](size_t row) { return (rows_[row].name == "pred") == (kind.name == "pred"); });
  rows.push_back(word[0] == '$' ? inputRow(kind, slot) : addRow(kind));
  return registerOf(rows.back());
}

void Batch::addForm(const std::string& form) {
  Operands operands;
  std::string text;
  size_t done = 0;
  for (size_t at = 0; (at = form.find_first_of("$=", done)) != std::string::npos;) {
    text += form.substr(done, at - done);
    done = std::min(form.find_first_of(" ,.;|)>", at), form.size());
    text += addOperand(form.substr(at, done - at), operands);
  }
  text += form.substr(done);
  std::ranges::replace(text, '<', '{');
  std::ranges::replace(text, '>', '}');
  ptx_ += "{ " + text + "; }\n";
  for (const size_t row : operands.outputs) {
    std::string value = registerOf(row);
    if (rows_[row].name == "pred") {
      ptx_ += "selp.b32 scratch, 1, 0, " + value + ";\n";
      value = "scratch";
    }
    ptx_ += "st.global.b" + std::to_string(rows_[row].bits) + " " + addressOf(row) + ", " + value +
            ";\n";
  }
  forms_.push_back(std::move(operands));
}

size_t Batch::addRow(const Kind& kind) {
  ptx_ += ".reg ." + registerType(kind) + " " + registerOf(rows_.size()) + ";\n";
  rows_.push_back(kind);
  memory_.resize(rows_.size() * kCases);
  return rows_.size() - 1;
}

size_t Batch::inputRow(const Kind& kind, unsigned slot) {
  const auto [entry, is_new] = input_rows_.try_emplace({kind.name, slot}, rows_.size());
  if (!is_new) return entry->second;
  const size_t row = addRow(kind);
  auto* next = reinterpret_cast<char*>(&memory_[row * kCases]);
  for (const uint64_t value : inputValues(kind, slot)) {
    std::memcpy(next, &value, kind.bits / 8);
    next += kind.bits / 8;
  }
  const bool predicate = kind.name == "pred";
  ptx_ += "ld.global.b" + std::to_string(kind.bits) + " " +
          (predicate ? "scratch" : registerOf(row)) + ", " + addressOf(row) + ";\n";
  if (predicate) ptx_ += "setp.ne.b32 " + registerOf(row) + ", scratch, 0;\n";
  return row;
}

std::string Batch::addressOf(size_t row) const {
  return "[at" + std::to_string(rows_[row].bits) + "+" + std::to_string(row * kCases * 8) + "]";
}

std::vector<uint64_t> Batch::valuesOf(size_t row) const {
  const size_t bytes = rows_[row].bits / 8;
  const auto* start = reinterpret_cast<const char*>(&memory_[row * kCases]);
  std::vector<uint64_t> values(kCases);
  for (size_t i = 0; i < kCases; ++i) std::memcpy(&values[i], start + i * bytes, bytes);
  return values;
}

std::vector<std::vector<uint64_t>> Batch::inputs(size_t form) const {
  std::vector<std::vector<uint64_t>> all;
  for (const size_t row : forms_[form].inputs) all.push_back(valuesOf(row));
  return all;
}

std::vector<std::vector<uint64_t>> Batch::outputs(size_t form) const {
  std::vector<std::vector<uint64_t>> all;
  for (const size_t row : forms_[form].outputs) {
    for (uint64_t& value : all.emplace_back(valuesOf(row))) value = normalised(rows_[row], value);
  }
  return all;
}

std::string Batch::digest(size_t form) const {
  uint64_t hash = 1;
  for (const auto& values : outputs(form)) {
    for (const uint64_t value : values) {
      hash = (hash ^ value) * 0x9e3779b97f4a7c15;
      hash ^= hash >> 29;
    }
  }
  std::ostringstream text;
  text << std::hex << std::setfill('0') << std::setw(16) << hash;
  return text.str();
}

}  // namespace heddle::instructions
