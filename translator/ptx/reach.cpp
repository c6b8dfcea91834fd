#include "translator/ptx/reach.h"

#include <algorithm>
#include <functional>
#include <string>
#include <unordered_set>

#include "translator/ptx/index.h"
#include "translator/ptx/limits.h"

namespace heddle::ptx {
namespace {

using Kind = Operand::Kind;
using SharedKey = std::pair<uint32_t, uint32_t>;

// Programs take dynamic shared memory as any type, whatever alignment they declare.
constexpr uint32_t kDynamicAlignment = 16;

SharedKey keyOf(const Body& body, const Operand& variable) {
  if (variable.kind == Kind::Local) return {body.symbol, variable.index + 1};
  return {variable.index, 0};
}

struct SharedVariable {
  uint64_t size = 0;
  uint32_t alignment = 1;
  bool dynamic = false;
};
using SharedVariables = std::map<SharedKey, SharedVariable>;

void findShared(const Program::Index& index, const Body& body, const Operand& operand,
                SharedVariables& found) {
  for (const Operand& element : operand.elements) findShared(index, body, element, found);
  if (operand.kind != Kind::Local && operand.kind != Kind::Symbol) return;
  const bool is_own = operand.kind == Kind::Local;
  const Declaration& declaration =
      is_own ? body.variables[operand.index] : index.symbols[operand.index].declaration;
  if (declaration.space != Space::Shared) return;
  const bool dynamic = declaration.size == 0 || (!is_own && !index.symbols[operand.index].defined);
  found[keyOf(body, operand)] = {declaration.size, declaration.alignment, dynamic};
}

Result<> layOutShared(const Program::Index& index, Reach& reached) {
  SharedVariables variables;
  for (const Body& body : reached.bodies) {
    for (const Instruction& instruction : body.instructions) {
      for (const Operand& operand : instruction.operands)
        findShared(index, body, operand, variables);
    }
  }
  uint64_t end = 0;
  uint32_t dynamic_alignment = 1;
  for (const auto& [key, variable] : variables) {
    if (variable.dynamic) {
      dynamic_alignment = std::max({dynamic_alignment, variable.alignment, kDynamicAlignment});
    } else if (end <= kSharedWindow) {
      end = alignUp(end, variable.alignment);
      reached.shared_offsets[key] = end;
      end += variable.size;
    }
  }
  end = alignUp(end, dynamic_alignment);
  if (end > kSharedWindow) {
    return Error{Error::Kind::InvalidPtx,
                 "the kernel's shared variables are over the limit of " +
                     std::to_string(kSharedWindow) + " bytes",
                 index.symbols[reached.bodies[0].symbol].line};
  }
  for (const auto& [key, variable] : variables) {
    if (variable.dynamic) reached.shared_offsets[key] = end;
  }
  reached.footprint.static_shared_bytes = end;
  return {};
}

Result<> sumLocal(Reach& reached) {
  uint32_t& total = reached.footprint.local_bytes;
  for (const Body& body : reached.bodies) {
    for (const Declaration& variable : body.variables) {
      if (variable.space != Space::Local) continue;
      total = alignUp(total, variable.alignment) + variable.size;
      if (total > kMaxFrameBytes) {
        return Error{Error::Kind::InvalidPtx,
                     "the kernel's local variables are over the limit of " +
                         std::to_string(kMaxFrameBytes) + " bytes",
                     variable.line};
      }
    }
  }
  return {};
}

std::optional<uint32_t> symbolOf(const Program& program, const Kernel& kernel) {
  const auto kernels = program.kernels();
  const std::less<> before;
  const bool is_own =
      !before(&kernel, kernels.data()) && before(&kernel, kernels.data() + kernels.size());
  const Kernel* own = is_own ? &kernel : program.findKernel(kernel.name);
  if (own == nullptr) return std::nullopt;
  return program.index().kernel_symbols[own - kernels.data()];
}

// Marks each symbol that the body names outside a call.
void markNamed(const Module& module, const Symbol& function, std::vector<bool>& named) {
  Lexer lexer(module.text, function.body);
  bool in_call = false;
  size_t depth = 0;
  do {
    const Token token = lexer.next();
    if (token.text == "{") ++depth;
    if (token.text == "}") --depth;
    if (token.text == ";" || token.text == "call") in_call = token.text == "call";
    if (token.kind != Token::Kind::Name || in_call) continue;
    const auto found = module.names.find(token.text);
    if (found != module.names.end()) named[found->second] = true;
  } while (depth != 0 && !lexer.at(Token::Kind::End));
}

bool suits(const Signature& signature, const Call& call) {
  return signature.results.size() == call.results.size() &&
         signature.parameters.size() == call.arguments.size();
}

}  // namespace

const std::vector<uint32_t>& Program::Index::addressTaken() const {
  std::call_once(address_taken_once_, [&] {
    std::vector<bool> named(symbols.size());
    for (const Symbol& symbol : symbols) {
      if (!symbol.hasBody()) continue;
      // A body that is not even made of tokens never runs, so it takes no address.
      std::ignore = attempt([&] {
        markNamed(modules[symbol.module], symbol, named);
        return true;
      });
    }
    for (uint32_t id = 0; id < symbols.size(); ++id) {
      const Symbol& symbol = symbols[id];
      if (symbol.kind == Symbol::Kind::Function && symbol.hasBody() &&
          (named[id] || symbol.in_initialiser)) {
        address_taken_.push_back(id);
      }
    }
  });
  return address_taken_;
}

std::vector<uint32_t> calleesOf(const Program::Index& index, const Body& body, const Call& call) {
  if (call.targets == nullptr) return {call.callee->index};
  const Label* label =
      call.targets->kind == Kind::Label ? &body.labels[call.targets->index] : nullptr;
  const auto is_candidate = [&](uint32_t id) {
    const Signature& signature = index.symbols[id].signature;
    if (!suits(signature, call)) return false;
    if (label == nullptr) return index.symbols[id].in_initialiser;
    if (label->kind == Label::Kind::Prototype) return signature.matches(label->prototype);
    return std::ranges::find(label->targets, id, &Operand::index) != label->targets.end();
  };
  std::vector<uint32_t> callees;
  std::ranges::copy_if(index.addressTaken(), std::back_inserter(callees), is_candidate);
  return callees;
}

uint32_t Reach::sharedOffset(const Body& body, const Operand& variable) const {
  return shared_offsets.at(keyOf(body, variable));
}

Result<Reach> reach(const Program& program, const Kernel& kernel) {
  const Program::Index& index = program.index();
  const auto root = symbolOf(program, kernel);
  if (!root) return Error{Error::Kind::Unresolved, "no kernel is named " + quote(kernel.name)};
  Reach reached;
  std::vector<uint32_t> queue{*root};
  std::unordered_set<uint32_t> seen{*root};
  while (reached.bodies.size() < queue.size()) {
    auto parsed = parseBody(index, queue[reached.bodies.size()]);
    if (!parsed) return parsed.error();
    const Body& body = reached.bodies.emplace_back(std::move(*parsed));
    for (const Instruction& instruction : body.instructions) {
      const auto call = instruction.mnemonic == "call" ? splitCall(instruction) : std::nullopt;
      if (!call) continue;
      for (const uint32_t callee : calleesOf(index, body, *call)) {
        if (index.symbols[callee].hasBody() && seen.insert(callee).second) queue.push_back(callee);
      }
    }
  }
  if (const auto done = layOutShared(index, reached); !done) return done.error();
  if (const auto done = sumLocal(reached); !done) return done.error();
  return reached;
}

}  // namespace heddle::ptx
