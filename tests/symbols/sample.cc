/* sample.c's three frames in C++: an inlined template, an inlined method, and a lambda. */

using note_call = void(int, int, int);

namespace
{
volatile int calls;
}

namespace shop
{
/* Only a function with external linkage has its mangled name in DWARF.
 * NOLINTNEXTLINE(misc-use-internal-linkage) */
template <typename T> inline __attribute__((always_inline)) void add(note_call *note, T a, T b)
{
    note(__LINE__, a, b);
    calls = 1;
}

struct Cart {
    __attribute__((always_inline)) void fill(note_call *note, int outer)
    {
        add(note, __LINE__, outer);
        calls = 2;
    }
};
} // namespace shop

extern "C" void sample(note_call *note)
{
    auto lambda = [note]() __attribute__((noinline)) { shop::Cart().fill(note, __LINE__); };
    lambda();
    calls = 3;
}
