// The screen: see translator/instrument/check/screen_abi.h.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "jit/check/presence.h"
#include "jit/check/screen/global_lines.h"

namespace heddle::check {

class LaunchScreen {
 public:
  explicit LaunchScreen(Presence& presence) : presence(presence) {}

  // Runs the launch with the screen's code, and returns true if the checker would find nothing in
  // it. Else it leaves memory as it was.
  bool passes(const jit::Code& code, const Launch& launch, const jit::RunOptions& options,
              uint64_t blocks);

  // The rest is for its blocks, and thread-safe.
  [[nodiscard]] uint64_t attempt() const { return attempt_; }
  // What a plain write takes an allocation's use to be, unless that is settled.
  [[nodiscard]] Claims::Use useOfWrites() const { return use_of_writes_; }
  // Of the allocation that holds the address, if any does.
  Claims* claimsAt(uint64_t address);
  // For a runner to use in this attempt. If it stops in a block, the claims are still made.
  GlobalLines& lendLines();
  // Asks for another attempt, because this allocation needs more claims than its use allows.
  void misjudge(Claims& claims);

  Presence& presence;

 private:
  void takeBackLines();

  uint64_t attempt_ = 0;  // no other in the process has its number
  std::mutex mutex_;
  std::map<uint64_t, Claims> claims_;  // by their ends
  std::vector<Claims*> misjudged_;
  std::list<GlobalLines> lent_;
  // One wrong guess of WrittenOnce is enough, since each may cost a whole attempt.
  std::atomic<Claims::Use> use_of_writes_ = Claims::Use::WrittenOnce;
  bool claims_all_ = false;
};

}  // namespace heddle::check
