// Many of the runtime's structures have a twin in the driver, in whose terms the core works.
#pragma once

namespace heddle::device {

template <class Driver, class Runtime>
Driver* twin(Runtime* pointer) {
  static_assert(sizeof(Driver) == sizeof(Runtime) && alignof(Driver) == alignof(Runtime));
  return reinterpret_cast<Driver*>(pointer);
}

}  // namespace heddle::device
