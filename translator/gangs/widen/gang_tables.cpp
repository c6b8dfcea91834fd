// Loads from the small tables of plan/tables.h.
#include <llvm/ADT/SmallVectorExtras.h>

#include "translator/gangs/plan/tables.h"
#include "translator/gangs/widen/addresses.h"
#include "translator/gangs/widen/narrow_loads.h"
#include "translator/target/target.h"

namespace heddle::gangs {

using namespace llvm;

Values loadEither(Gang& gang, Addresses& addresses, Type* element, uint64_t distance) {
  IRBuilderBase& builder = gang.builder;
  const auto [uniform, offset] = termsOf(addresses.value, gang.shapes);
  Value* first = pointerTo(gang, addresses.sumOf(uniform), addresses.space);
  Values takes_second;
  Value* lanes = Constant::getNullValue(gang.maskType());
  for (const auto [part, offsets] : enumerate(gang.parts(offset))) {
    takes_second.push_back(builder.CreateIsNotNull(offsets));
    lanes = builder.CreateOr(gang.placeBits(takes_second.back(), part), lanes);
  }
  // An entry that no lane wants may not exist.
  const auto load = [&](Value* pointer, Value* readers) {
    Value* wanted = builder.CreateIsNotNull(builder.CreateAnd(readers, gang.mask()));
    return builder.CreateVectorSplat(
        gang.lanes(),
        builder.CreateAlignedLoad(element, addresses.guarded(pointer, wanted), Align(1)));
  };
  Value* low = load(first, builder.CreateNot(lanes));
  Value* high = load(addresses.at(first, static_cast<int64_t>(distance)), lanes);
  return map_to_vector<8>(takes_second,
                          [&](Value* second) { return builder.CreateSelect(second, high, low); });
}

Values loadFromTable(Gang& gang, Addresses& addresses, Type* element, uint64_t bits,
                     function_ref<Values()> otherwise) {
  IRBuilderBase& builder = gang.builder;
  const auto [uniform, offset] = termsOf(addresses.value, gang.shapes);
  Value* table = pointerTo(gang, addresses.sumOf(uniform), addresses.space);
  VectorType* words = gang.partType(builder.getInt32Ty());
  const unsigned vectors = bits < 4 * gang.lanes() ? 1 : 2;
  const Values offsets = gang.parts(offset);
  const auto look_up = [&](Value* start, unsigned part) {
    Values contents;
    for (unsigned i = 0; i < vectors; ++i) {
      contents.push_back(
          builder.CreateAlignedLoad(words, builder.CreateConstGEP1_32(words, start, i), Align(1)));
    }
    Value* at = builder.CreateZExtOrTrunc(offsets[part], words);
    Value* found = target::Target::permute(builder, contents, builder.CreateLShr(at, 2));
    if (addresses.size < 4) {
      found = builder.CreateLShr(found, builder.CreateShl(builder.CreateAnd(at, 3), 3));
      found = builder.CreateTrunc(found, words->getWithNewBitWidth(8 * addresses.size));
    }
    return Values{builder.CreateBitCast(found, gang.partType(element))};
  };
  if (!otherwise)
    return map_to_vector<8>(seq(gang.partCount()),
                            [&](unsigned part) { return look_up(table, part)[0]; });
  // Some lane reads in the table, so all of its page can be read.
  Value* in_page =
      builder.CreateAnd(builder.CreatePtrToInt(table, builder.getInt64Ty()), kSmallestPage - 1);
  Value* fits =
      builder.CreateICmpULE(in_page, builder.getInt64(kSmallestPage - 4 * gang.lanes() * vectors));
  return addresses.eitherWay({fits, Values(gang.partCount(), table)}, look_up, otherwise);
}

}  // namespace heddle::gangs
