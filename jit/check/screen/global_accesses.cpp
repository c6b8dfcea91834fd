// Screens accesses to global memory, and finds where generic addresses lead.
#include "jit/check/screen/block.h"

namespace heddle::check {

Claims* BlockScreen::claimsAt(uint64_t address) {
  constexpr size_t kMostKnown = 16;
  for (Claims* known : known_claims_) {
    if (known->region->contains(address, 1)) return known;
  }
  Claims* found = runner_.grid().screen->claimsAt(address);
  if (found != nullptr && known_claims_.size() < kMostKnown) known_claims_.push_back(found);
  return found;
}

void BlockScreen::misjudge(Claims& claims) {
  runner_.grid().screen->misjudge(claims);
  doubt(kBlocksRace);
}

void BlockScreen::claimWrittenOnce() {
  if (Claims* twice = global_lines_->claimWrittenOnce()) misjudge(*twice);
}

void BlockScreen::requireValues(const Probe& probe, Claims& claims, const Run& run) {
  if (run.end() <= claims.written_end) return;
  if (probe.site.may_ignore_value && probe.site.action == Action::Read) return;
  const Region& region = *claims.region;
  forEachLine(run, [&](uint64_t line, const Touch& touch) __attribute__((always_inline)) {
    uint64_t left = touch.bytes & firstBytes(probe.site.size);
    for (; left != 0; left &= left - 1) {
      if (region.written[(line * kLineBytes) + std::countr_zero(left) - region.base] == 0) {
        if (claims.use() == Claims::Use::WrittenOnce) misjudge(claims);
        require(((*global_lines_)[claims.of(line, false)].written & left & -left) != 0, kUnwritten);
      }
    }
  });
}

void BlockScreen::readGlobal(uint32_t number, Claims& claims, const Run& run) {
  const Probe& probe = probes_[number];
  requireValues(probe, claims, run);
  if (probe.is_overwritten || claims.settle(Claims::Use::OnlyRead) == Claims::Use::OnlyRead) {
    windows_[number] = {claims.region->base, claims.written_end - claims.region->base};
    return;
  }
  if (claims.use() == Claims::Use::WrittenOnce) misjudge(claims);
  forEachLine(run, [&](uint64_t line, const Touch& touch) __attribute__((always_inline)) {
    GlobalLines::Entry& own = (*global_lines_)[claims.of(line, /*will_write=*/false)];
    own.read |= touch.bytes;
    require(global_history_.read(own.history, touch), kRace);
  });
}

[[gnu::always_inline]] inline Claims::Use BlockScreen::settleAsWritten(Claims& claims,
                                                                       Claims::Use wanted) {
  // It may be read-only, or be mapped twice.
  const Origin origin = claims.region->origin;
  require(origin != Origin::Mapped && origin != Origin::Registered, "it writes mapped memory");
  const Claims::Use use = claims.settle(wanted);
  if (use < wanted) misjudge(claims);
  return use;
}

[[gnu::always_inline]] inline void BlockScreen::writeGlobal(Claims& claims, const Run& run) {
  if (settleAsWritten(claims, use_of_writes_) == Claims::Use::WrittenOnce) {
    require(run.stride != 0 || run.count == 1, kRace);
    return forEachLine(run, [&](uint64_t line, const Touch& touch) __attribute__((always_inline)) {
      if (global_lines_->writeOnce(claims, line, touch.bytes)) claimWrittenOnce();
    });
  }
  forEachLine(run, [&](uint64_t line, const Touch& touch) __attribute__((always_inline)) {
    GlobalLines::Entry& own = (*global_lines_)[claims.of(line, /*will_write=*/true)];
    own.written |= touch.bytes;
    require(global_history_.write(own.history, touch), kRace);
  });
}

// It could not be undone if anything but this launch took part.
void BlockScreen::accessStrongly(const Probe& probe, Claims& claims, const Run& run) {
  const CheckSite site = probe.site;
  const Origin origin = claims.region->origin;
  const bool host_may_join =
      origin == Origin::Pinned || (site.strength == Strength::Volatile && origin != Origin::Device);
  require(!host_may_join && !claims.region->exported &&
              runner_.grid().screen->presence.keepAlone(runner_.grid()),
          "others may share its atomic or volatile accesses");
  settleAsWritten(claims, Claims::Use::Written);
  if (site.action != Action::Write) requireValues(probe, claims, run);
  forEachLine(run, [&](uint64_t line, const Touch& touch) __attribute__((always_inline)) {
    const bool writes = site.action != Action::Read;
    require(claims.of(line, writes).claimStrongly(touch.bytes, writes), kBlocksRace);
  });
}

[[gnu::always_inline]] inline void BlockScreen::accessGlobal(uint32_t number, Claims& claims,
                                                             const Run& run) {
  const Probe& probe = probes_[number];
  const CheckSite site = probe.site;
  require(claims.region->contains(run.last(), run.width), kOutside);
  if (site.strength == Strength::Volatile || site.strength == Strength::Device) {
    return accessStrongly(probe, claims, run);
  }
  if (site.action == Action::Read) return readGlobal(number, claims, run);
  // An atomic of a block's scope counts as a plain write.
  if (site.action == Action::Update) requireValues(probe, claims, run);
  writeGlobal(claims, run);
}

// At a generic address, or one among the parameters.
[[gnu::noinline]] void BlockScreen::accessElsewhere(uint32_t number, Run run) {
  const Probe& probe = probes_[number];
  const bool is_generic = probe.site.space == Space::Generic;
  if (is_generic && run.address - std::bit_cast<uint64_t>(runner_.shared) < kSharedWindow) {
    return accessSharedGenerically(number, run);
  }
  if (is_generic && runner_.isLocal(run.address)) {
    for (uint32_t lane = 0; lane < run.count; ++lane) {
      accessLocal(probe, run.slot + lane, run.address + (uint64_t{lane} * run.stride), run.width);
    }
    return;
  }
  const Window parameters{std::bit_cast<uint64_t>(runner_.launch->parameters),
                          runner_.code().traits.parameter_bytes};
  if (probe.site.action == Action::Read &&
      parameters.holds({run.address, run.end() - run.address})) {
    windows_[number] = parameters;
    return;
  }
  last_claims_[number] = claimsAt(run.address);
  require(last_claims_[number] != nullptr, kOutside);
  accessGlobal(number, *last_claims_[number], run);
}

void BlockScreen::accessHost(uint32_t number, const GangAddresses& gang) {
  forEachRunOf(probes_[number], gang, [&](const Run& run) __attribute__((always_inline)) {
    Claims* claims = last_claims_[number];
    if (claims == nullptr || !claims->region->contains(run.address, 1)) {
      return accessElsewhere(number, run);
    }
    accessGlobal(number, *claims, run);
  });
}

}  // namespace heddle::check
