#include "translator/vector/vector.h"

namespace heddle::vector {

Result<std::string> buildVectorTier(llvm::Module&, const Specialisation&, const passes::Pipeline&,
                                    KernelTraits&) {
  return Error{Error::Kind::Unsupported, "the vector tier is not implemented"};
}

}  // namespace heddle::vector
