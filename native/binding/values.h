#pragma once

#include <napi.h>

#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

// Reads and creates JavaScript values. src/vision/addon.ts declares their types; a wrong type throws a TypeError.
namespace steadyframe::binding {

class ObjectReader {
 public:
  explicit ObjectReader(Napi::Value value) : object_(value.As<Napi::Object>()) {}

  Napi::Value value(const char* key) const { return object_.Get(key); }
  bool has(const char* key) const { return !value(key).IsUndefined() && !value(key).IsNull(); }
  ObjectReader fields(const char* key) const { return ObjectReader(value(key)); }
  double number(const char* key) const { return value(key).As<Napi::Number>().DoubleValue(); }
  float real(const char* key) const { return static_cast<float>(number(key)); }
  int integer(const char* key) const { return value(key).As<Napi::Number>().Int32Value(); }
  size_t count(const char* key) const { return value(key).As<Napi::Number>().Uint32Value(); }
  Nanos duration(const char* key) const { return fromMs(number(key)); }
  bool flag(const char* key) const { return value(key).As<Napi::Boolean>().Value(); }
  std::string text(const char* key) const { return value(key).As<Napi::String>().Utf8Value(); }

 private:
  Napi::Object object_;
};

inline std::string textOf(Napi::Value value) {
  return value.As<Napi::String>().Utf8Value();
}
inline uint32_t idOf(Napi::Value value) {
  return value.As<Napi::Number>().Uint32Value();
}

// The enumerator at the position of the value among `names`.
template <class Enum>
Enum choiceOf(Napi::Value value, std::initializer_list<const char*> names) {
  const std::string name = textOf(value);
  for (const char* const& candidate : names) {
    if (name == candidate) return static_cast<Enum>(&candidate - names.begin());
  }
  throw Napi::TypeError::New(value.Env(), "unknown choice: " + name);
}

template <class Read>
auto listOf(Napi::Value value, Read&& read) {
  const Napi::Array array = value.As<Napi::Array>();
  std::vector<decltype(read(value))> items;
  for (uint32_t index = 0; index < array.Length(); ++index) items.push_back(read(array.Get(index)));
  return items;
}

template <class Read>
auto mapOf(Napi::Value value, Read&& read) {
  const Napi::Object object = value.As<Napi::Object>();
  std::map<std::string, decltype(read(value))> items;
  for (const std::string& key : listOf(object.GetPropertyNames(), textOf)) items.emplace(key, read(object.Get(key)));
  return items;
}

class ObjectBuilder {
 public:
  explicit ObjectBuilder(Napi::Env env) : object_(Napi::Object::New(env)) {}

  template <class Value>
  ObjectBuilder& set(const char* key, const Value& value) {
    object_.Set(key, value);
    return *this;
  }

  Napi::Object done() const { return object_; }

 private:
  Napi::Object object_;
};

template <class Items, class Make>
Napi::Array newArray(Napi::Env env, const Items& items, Make&& make) {
  Napi::Array array = Napi::Array::New(env, items.size());
  uint32_t index = 0;
  for (const auto& item : items) array.Set(index++, make(item));
  return array;
}

template <class Items>
Napi::Array newArray(Napi::Env env, const Items& items) {
  return newArray(env, items, [](const auto& item) { return item; });
}

}  // namespace steadyframe::binding
