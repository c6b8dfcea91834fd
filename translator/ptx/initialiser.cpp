#include "translator/ptx/initialiser.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "translator/ptx/constant.h"
#include "translator/ptx/limits.h"

namespace heddle::ptx {
namespace {

class InitialiserParser {
 public:
  InitialiserParser(Lexer& lexer, Declaration& declaration, uint64_t room)
      : lexer_(lexer), declaration_(declaration), room_(room), lengths_(declaration.dimensions) {
    if (declaration.lanes > 1) lengths_.push_back(declaration.lanes);
    strides_.assign(lengths_.size(), bytesOf(declaration.type));
    for (size_t level = lengths_.size(); level > 1; --level) {
      strides_[level - 2] = strides_[level - 1] * lengths_[level - 1];
    }
  }

  Initialiser parse() {
    const uint64_t length = parseLevel(0, 0);
    if (!lengths_.empty() && lengths_[0] == 0) {
      declaration_.dimensions[0] = length;
      declaration_.size = length * strides_[0];
    }
    return std::move(result_);
  }

 private:
  // Returns the number of items at this level.
  uint64_t parseLevel(size_t level, uint64_t offset) {
    if (offset >= room_) {
      lexer_.fail("the initialisers are over the limit of " + std::to_string(kMaxInitialBytes) +
                  " bytes");
    }
    if (level == lengths_.size()) {
      parseElement(offset);
      return 1;
    }
    lexer_.expect("{");
    if (lexer_.accept("}")) return 0;
    uint64_t count = 0;
    do {
      if (count == lengths_[level] && count != 0) {
        lexer_.fail("too many initial values for " + quote(declaration_.name));
      }
      parseLevel(level + 1, offset + (count++ * strides_[level]));
    } while (lexer_.accept(","));
    lexer_.expect("}");
    return count;
  }

  [[nodiscard]] bool atReference() const {
    return lexer_.at(Token::Kind::Name) && !lexer_.at("WARP_SZ");
  }

  void parseElement(uint64_t offset) {
    const size_t size = bytesOf(declaration_.type);
    if (atReference()) {
      result_.store(offset, 0, size);
      parseReference(offset, -1);
      return;
    }
    const auto value = parseConstant(lexer_).as(declaration_.type);
    if (!value) lexer_.fail("a constant does not suit the type of " + quote(declaration_.name));
    result_.store(offset, lexer_.at("(") ? parseMasked(offset, *value) : *value, size);
  }

  // 0xff00(x) is the second byte of x.
  uint64_t parseMasked(uint64_t offset, uint64_t mask) {
    const int shift = std::countr_zero(mask);
    if (mask == 0 || shift % 8 != 0 || mask >> shift != 0xff) {
      lexer_.fail("a mask must select one byte");
    }
    uint64_t value = 0;
    lexer_.expect("(");
    if (atReference()) {
      parseReference(offset, static_cast<int8_t>(shift / 8));
    } else {
      value = (parseInteger(lexer_) & mask) >> shift;
    }
    lexer_.expect(")");
    return value;
  }

  // A variable has the same address in its own space and in the generic one.
  void parseReference(uint64_t offset, int8_t byte) {
    Token name = lexer_.next();
    uint64_t addend = 0;
    if (name.text == "generic" && lexer_.accept("(")) {
      name.text = lexer_.expect(Token::Kind::Name, "a variable");
      addend = parseOffset(lexer_);
      lexer_.expect(")");
    }
    addend += parseOffset(lexer_);
    result_.references.push_back(
        {name.text,
         {.offset = offset, .addend = static_cast<int64_t>(addend), .byte = byte},
         name.line});
  }

  Lexer& lexer_;
  Declaration& declaration_;
  uint64_t room_;
  std::vector<uint64_t> lengths_;
  std::vector<uint64_t> strides_;
  Initialiser result_;
};

// The fields of an opaque variable, such as { filter_mode = nearest }, only matter to OpenCL.
void skipFields(Lexer& lexer) {
  lexer.expect("{");
  do {
    lexer.expect(Token::Kind::Name, "a field");
    lexer.expect("=");
    lexer.next();
  } while (lexer.accept(","));
  lexer.expect("}");
}

}  // namespace

void Initialiser::store(uint64_t offset, uint64_t value, size_t size) {
  if (bytes.size() < offset + size) bytes.resize(offset + size);
  std::memcpy(&bytes[offset], &value, std::min(size, sizeof value));
}

Initialiser parseInitialiser(Lexer& lexer, Declaration& declaration, uint64_t room) {
  if (declaration.space != Space::Global && declaration.space != Space::Const) {
    lexer.fail("only .global and .const variables can have initial values");
  }
  if (!declaration.opaque) return InitialiserParser(lexer, declaration, room).parse();
  skipFields(lexer);
  return {};
}

}  // namespace heddle::ptx
