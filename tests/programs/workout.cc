/* Threads that allocate, throw, fork and take signals without pause, and check every result. Each
 * step waits until all of them have made progress. Any harm ends the process.
 *
 * The signals land anywhere, so new stacks never stop coming. With an argument there are none. */
#include "steps.h"

#include <array>
#include <atomic>
#include <csignal>
#include <map>
#include <new>
#include <numeric>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

static void use_containers(size_t round)
{
    std::map<size_t, std::string> texts;
    for (size_t i = 0; i < 20; i++)
        texts[i] = std::string(20 + (round + i) % 300, static_cast<char>('a' + i));
    for (const auto &[i, text] : texts)
        REQUIRE(text.size() == 20 + (round + i) % 300 &&
                text.find_first_not_of(static_cast<char>('a' + i)) == std::string::npos);
}

static void resize_blocks(size_t round)
{
    const size_t count = 1 + round % 500;
    auto *numbers = static_cast<size_t *>(keep(calloc(count, sizeof(size_t))));
    REQUIRE(numbers && std::accumulate(numbers, numbers + count, size_t{0}) == 0);
    std::iota(numbers, numbers + count, size_t{1});
    numbers = static_cast<size_t *>(realloc(numbers, count * 1000));
    REQUIRE(numbers &&
            std::accumulate(numbers, numbers + count, size_t{0}) == count * (count + 1) / 2);
    free(numbers);
}

static void throw_and_catch(size_t round)
{
    const std::string message(100 + round % 100, 'e');
    try {
        try {
            keep(operator new(opaque(size_t{1} << 60)));
        } catch (const std::bad_alloc &) {
            throw std::runtime_error(message);
        }
        REQUIRE(!"operator new threw");
    } catch (const std::runtime_error &error) {
        REQUIRE(message == error.what());
    }
}

static void fork_and_wait(size_t round)
{
    const pid_t child = fork();
    if (child == 0) {
        use_containers(round);
        _exit(static_cast<int>(round % 64));
    }
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == static_cast<int>(round % 64));
}

static void start_thread(size_t round)
{
    std::thread(resize_blocks, round).join();
}

static void map_in_handler(int /* number */)
{
    const int saved = errno;
    void *page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED && munmap(page, 4096) == 0);
    errno = saved;
}

int main(int argc, char ** /* argv */)
{
    static constexpr std::array exercises = {use_containers, resize_blocks, throw_and_catch,
                                             fork_and_wait, start_thread};
    static std::array<std::atomic<size_t>, exercises.size()> rounds;

    const itimerval often = {{0, 10000}, {0, 10000}};
    REQUIRE(signal(SIGPROF, map_in_handler) != SIG_ERR);
    REQUIRE(argc > 1 || setitimer(ITIMER_PROF, &often, nullptr) == 0);
    for (size_t i = 0; i < exercises.size(); i++) {
        std::thread([i] {
            for (;;)
                exercises[i](rounds[i]++);
        }).detach();
    }
    for (;;) {
        checkpoint("well");
        for (const auto &counter : rounds) {
            for (const size_t goal = counter + 3; counter < goal;)
                usleep(1000);
        }
    }
}
