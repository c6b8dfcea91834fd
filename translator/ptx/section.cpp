#include "translator/ptx/section.h"

#include "translator/ptx/constant.h"

namespace heddle::ptx {
namespace {

// A number, a name, a name plus a number, or the difference of two labels, which is left as zero.
void assembleValue(Lexer& lexer, Section& section, unsigned size) {
  uint64_t value = 0;
  if (lexer.at(Token::Kind::Name) || lexer.at(Token::Kind::Directive)) {
    section.references[section.bytes.size()] = lexer.next().text;
    if (lexer.accept("+")) value = parseInteger(lexer);
    if (lexer.accept("-")) lexer.expect(Token::Kind::Name, "a label");
  } else {
    value = parseInteger(lexer);
  }
  for (unsigned i = 0; i < size; ++i) section.bytes += static_cast<char>(value >> (8 * i));
}

unsigned parseSize(Lexer& lexer) {
  if (lexer.accept(".b8")) return 1;
  if (lexer.accept(".b16")) return 2;
  if (lexer.accept(".b32")) return 4;
  if (lexer.accept(".b64")) return 8;
  lexer.failExpected("a label or data");
}

}  // namespace

Result<Section> assembleSection(const Module& module, std::string_view name) {
  return attempt([&] {
    Section section;
    for (const auto& [each, start] : module.sections) {
      if (each != name) continue;
      Lexer lexer(module.text, start);
      lexer.expect("{");
      while (!lexer.at("}")) {
        if (lexer.at(Token::Kind::Name)) {
          section.labels[lexer.next().text] = section.bytes.size();
          lexer.expect(":");
          continue;
        }
        const unsigned size = parseSize(lexer);
        do {
          assembleValue(lexer, section, size);
        } while (lexer.accept(","));
      }
    }
    return section;
  });
}

}  // namespace heddle::ptx
