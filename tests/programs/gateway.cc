// A server with no leak. In a rush, each worker queued large requests and opened small sessions.
// The requests are long gone, but the sessions lie between them and keep the heap from shrinking.
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <malloc.h>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace
{

constexpr int WORKERS = 4, RUSH = 6000, PER_SECOND = 100;

struct Session {
    char token[184];
};

class Worker
{
  public:
    void rush()
    {
        std::vector<std::string> queued;
        queued.reserve(RUSH);
        for (int i = 0; i < RUSH; i++) {
            queued.emplace_back(8000 + i % 7 * 1000, 'q');
            open_session();
        }
    }

    [[noreturn]] void serve()
    {
        for (auto due = std::chrono::steady_clock::now();; std::this_thread::sleep_until(due)) {
            last_request.assign(std::string(9000, 'q'));
            sessions.pop_front();
            open_session();
            due += std::chrono::microseconds(1000000 / PER_SECOND);
        }
    }

  private:
    void open_session()
    {
        sessions.push_back(std::make_unique<Session>());
    }

    std::deque<std::unique_ptr<Session>> sessions;
    std::string last_request;
};

} // namespace

int main()
{
    std::mutex lock;
    std::condition_variable calmer;
    int rushing = WORKERS;
    std::vector<std::thread> threads;
    threads.reserve(WORKERS);
    for (int i = 0; i < WORKERS; i++) {
        threads.emplace_back([&] {
            Worker worker;
            worker.rush();
            std::lock_guard{lock}, rushing--;
            calmer.notify_one();
            worker.serve();
        });
    }
    std::unique_lock waiting{lock};
    calmer.wait(waiting, [&] { return rushing == 0; });
    waiting.unlock();
    std::printf("ready free=%zu\n", mallinfo2().fordblks);
    std::fflush(stdout);
    threads[0].join();
}
