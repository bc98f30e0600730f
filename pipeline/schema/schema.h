#pragma once

// A plugin is a struct whose members are its options. It declares them once:
//
//   static void describe(Schema<Self>& s);
//
// and may check and compile them, without touching anything outside, in
//
//   void configure(const Setup& setup);  // throws Error
//
// The struct of a subsection, or of a group of options that plugins share, has the same two methods.

#include <algorithm>
#include <concepts>

#include "pipeline/schema/option_types.h"
#include "pipeline/schema/registry.h"

namespace lagline {

template <class T>
class Schema;

template <class T>
Description describe() {
  Description description;
  Schema<T> schema(description, [](void* target) -> T& { return *static_cast<T*>(target); });
  T::describe(schema);
  return description;
}

/// Fills `target` from the setup's section and configures it. Errors are noted. Returns false if they are so serious
/// that it cannot be used even to check the rest of the config.
template <class T>
bool configure(T& target, const Setup& setup, bool lenient = false, std::span<const std::string_view> known = {}) {
  const size_t errors_before = setup.error_count();
  const Description description = describe<T>();
  description.bind(&target, setup, lenient || description.from_fluentd, known);
  if constexpr (requires { target.configure(setup); }) {
    try {
      if (setup.error_count() == errors_before) located_at(setup.section().at, [&] { target.configure(setup); });
    } catch (const Error& error) {
      setup.note_failure(error);
    }
  }
  return setup.error_count() == errors_before;
}

template <class T>
class Schema {
 public:
  using Locate = std::function<T&(void*)>;

  Schema(Description& description, Locate locate) : description_(description), locate_(std::move(locate)) {}

  void summary(std::string_view text) { description_.summary = text; }
  /// Says that fluentd has this plugin. An unknown option is then a warning, as it is there, and not an error.
  void from_fluentd() { description_.from_fluentd = true; }
  void example(Example example) { description_.examples.push_back(example); }
  /// An option or section that is an error to use, because ignoring it would affect delivery or security.
  void refuse(std::string_view name, std::string_view why) { description_.refusals.push_back({name, why}); }

  /// The member's type is the option's type: any with an OptionType, or an enum with one_of().
  template <class Member>
  OptionSpec& option(std::string_view name, Member T::*member) {
    return declare(description_.options.emplace_back(), name, member);
  }

  /// The text after the section's name, as in `<stamp event>`.
  template <class Member>
  OptionSpec& argument(std::string_view name, Member T::*member) {
    return declare(description_.argument.emplace(), name, member);
  }

  /// Includes a member's options as this plugin's own. The plugin's configure() must call the member's.
  template <class Group>
  void include(Group T::*member) {
    Schema<Group> group(description_,
                        [locate = locate_, member](void* target) -> Group& { return locate(target).*member; });
    Group::describe(group);
  }

  /// Includes the options of a base class.
  template <class Base>
  void include_base() {
    Schema<Base> base(description_, [locate = locate_](void* target) -> Base& { return locate(target); });
    Base::describe(base);
  }

  /// A subsection that may be left out, and then has its defaults.
  template <class Nested>
  SectionSpec& section(std::string_view name, Nested T::*member) {
    SectionSpec& spec = nested<Nested>(name, [member](T& self) -> Nested& { return self.*member; });
    spec.implied = true;
    return spec;
  }
  template <class Nested>
  SectionSpec& section(std::string_view name, std::optional<Nested> T::*member) {
    return nested<Nested>(name, [member](T& self) -> Nested& { return (self.*member).emplace(); });
  }
  /// A subsection that may repeat. With Section for `Nested`, its keys are free and it is handed over as written.
  template <class Nested>
  SectionSpec& section(std::string_view name, std::vector<Nested> T::*member) {
    SectionSpec& spec = nested<Nested>(name, [member](T& self) -> Nested& { return (self.*member).emplace_back(); });
    spec.repeats = true;
    return spec;
  }
  /// A subsection that holds a plugin, such as <parse>.
  template <class Interface>
  SectionSpec& section(std::string_view name, std::unique_ptr<Interface> T::*member) {
    SectionSpec& spec = description_.sections.emplace_back();
    spec.name = name;
    spec.assign = [locate = locate_, member](void* target, const Setup& setup, const SectionSpec& self, bool) {
      locate(target).*member = create<Interface>(setup, self.default_type);
    };
    return spec;
  }

 private:
  template <class Member>
  OptionSpec& declare(OptionSpec& spec, std::string_view name, Member T::*member) {
    spec.name = name;
    spec.assign = [locate = locate_, member](void* target, const Parameter& parameter, const OptionSpec& self) {
      locate(target).*member = parse<Member>(parameter, self);
    };
    if constexpr (is_enum<Member>) {
      spec.type = "enum";
    } else {
      spec.type = OptionType<Member>::kName;
      if constexpr (is_any_of<Member, int64_t, double, ByteSize, Duration>) {
        spec.is_less = [](const Parameter& a, const Parameter& b) {
          return OptionType<Member>::parse(a) < OptionType<Member>::parse(b);
        };
      }
    }
    return spec;
  }

  template <class Member>
  static Member parse(const Parameter& parameter, [[maybe_unused]] const OptionSpec& spec) {
    if constexpr (is_enum<Member>) {
      return static_cast<Plain<Member>>(std::ranges::find(spec.choices, parameter.value) - spec.choices.begin());
    } else {
      return OptionType<Member>::parse(parameter);
    }
  }

  template <class Nested, class Place>
  SectionSpec& nested(std::string_view name, Place place) {
    SectionSpec& spec = description_.sections.emplace_back();
    spec.name = name;
    if constexpr (!std::same_as<Nested, Section>) spec.nested = std::make_shared<Description>(describe<Nested>());
    spec.assign = [locate = locate_, place](void* target, const Setup& setup, const SectionSpec&,
                                            [[maybe_unused]] bool lenient) {
      if constexpr (std::same_as<Nested, Section>) {
        place(locate(target)) = setup.section();
      } else {
        configure(place(locate(target)), setup, lenient);
      }
    };
    return spec;
  }

  // A member's type without any std::optional around it.
  template <class Member>
  static Member plain_of(const std::optional<Member>*);
  template <class Member>
  static Member plain_of(const Member*);
  template <class Member>
  using Plain = decltype(plain_of(static_cast<const Member*>(nullptr)));

  template <class Member>
  static constexpr bool is_enum = std::is_enum_v<Plain<Member>>;
  template <class Member, class... Types>
  static constexpr bool is_any_of = (std::same_as<Plain<Member>, Types> || ...);

  Description& description_;
  Locate locate_;
};

/// A static instance adds a plugin to the registry. `Made` is the plugin's class, and `Options` the part of it that
/// describes itself.
template <class Made, class Options = Made>
struct Register {
  explicit Register(std::string_view name) { register_plugin({Made::kKind, name, &describe<Options>, &make}); }

  static std::unique_ptr<Plugin> make(const Setup& setup, std::span<const std::string_view> system_keys) {
    auto plugin = std::make_unique<Made>();
    return configure<Options>(*plugin, setup, false, system_keys) ? std::move(plugin) : nullptr;
  }
};

}  // namespace lagline
