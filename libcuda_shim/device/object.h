// Objects that programs refer to by handle. A handle is a checked number, not an address, so a
// stale or invented one is an error code. Finding an object takes no lock.
#pragma once

#include <cstdint>
#include <memory>
#include <typeinfo>
#include <unordered_set>
#include <utility>

namespace heddle::device {

// A derived class names its type in the APIs as `Handle`.
class Object : public std::enable_shared_from_this<Object> {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  // Never repeats within a process.
  [[nodiscard]] uint64_t id() const { return id_; }
  [[nodiscard]] void* rawHandle() const { return handle_; }

  // Ends the handles of this object and of all that it owns. Each is destroyed once no queued work
  // shares it, which may be at once.
  void retire();
  void retireOwned();

 private:
  friend class HandleTable;
  void* handle_ = nullptr;
  uint64_t id_ = 0;
  Object* owner_ = nullptr;
  std::unordered_set<Object*> owned_;
};

void publishObject(std::shared_ptr<Object> object, Object* owner);
Object* findObject(const void* handle);

// Makes an object that lives until it, or its owner if it has one, is retired.
template <class T, class... Arguments>
T& create(Object* owner, Arguments&&... arguments) {
  const auto object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
  publishObject(object, owner);
  return *object;
}

// Null unless `handle` is that of a live T.
template <class T>
T* find(const void* handle) {
  Object* object = findObject(handle);
  return object != nullptr && typeid(*object) == typeid(T) ? static_cast<T*>(object) : nullptr;
}

template <class T>
T::Handle handleOf(const T& object) {
  return static_cast<T::Handle>(object.rawHandle());
}

// The body of a call that only turns one name of an object into another.
template <class T>
void getHandle(typename T::Handle& handle, T& object) {
  handle = handleOf(object);
}

template <class T>
std::shared_ptr<T> share(T& object) {
  return std::static_pointer_cast<T>(object.shared_from_this());
}

// Process-wide state is never destroyed, because static destructors and workers may still use it.
template <class T>
T& immortal() {
  static T& instance = *new T;
  return instance;
}

}  // namespace heddle::device
