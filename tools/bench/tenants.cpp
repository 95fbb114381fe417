// A filter for each user: what it costs to make and open one, and clients for a server full of
// them.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <cinttypes>

#include "bench.hpp"

static std::string name_of(uint64_t number)
{
    char name[32];
    snprintf(name, sizeof name, "user:%012" PRIu64, number);
    return name;
}

// As the server makes them unasked. Prints the microseconds of a create, and of an open and close.
static void make(uint64_t filters)
{
    constexpr uint64_t PRIME = 1000003, BLOCK = 100;
    evb_options options = sized(100, 0.01);
    options.kind = EVB_GROWING;
    double creating = 0, opening = 0;
    for (uint64_t first = 0; first < filters; first += BLOCK) {
        uint64_t end = std::min(first + BLOCK, filters);
        creating += seconds([&] {
            for (uint64_t i = first; i < end; i++)
                must(evb_create(store(), name_of(i * PRIME % filters).c_str(), &options, 0,
                                nullptr));
        });
        opening += seconds([&] {
            for (uint64_t i = first; i < end; i++) {
                evb_filter *filter;
                must(evb_open(store(), name_of(scramble(i) % end * PRIME % filters).c_str(),
                              EVB_OPEN_READ_ONLY, &filter));
                must(evb_close(filter));
            }
        });
    }
    printf("%.0f %.0f\n", creating / filters * 1e6, opening / filters * 1e6);
}

static int connect_to(int port)
{
    sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    int on = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (sockaddr *)&address, sizeof address) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on))
        die("cannot connect");
    return fd;
}

// Each client has one command under way: an add or a check, of a new item, in a random filter.
// Prints commands a second, and the longest wait for any reply in milliseconds.
static void clients(int port, uint64_t filters, double duration)
{
    constexpr int CLIENTS = 50;
    using clock = std::chrono::steady_clock;
    uint64_t sent = 0, answered = 0, first_item = clock::now().time_since_epoch().count();
    int sockets[CLIENTS];
    clock::time_point asked[CLIENTS];
    auto ask = [&](int client) {
        char request[128];
        uint64_t random = scramble(scramble(++sent));
        int size =
            snprintf(request, sizeof request, "*3\r\n%s\r\n$17\r\n%s\r\n$16\r\n%016" PRIx64 "\r\n",
                     random >> 63 ? "$6\r\nBF.ADD" : "$9\r\nBF.EXISTS",
                     name_of(random % filters).c_str(), scramble(first_item + sent));
        asked[client] = clock::now();
        if (write(sockets[client], request, size) != size)
            die("cannot send");
    };
    int poller = epoll_create1(0);
    for (int client = 0; client < CLIENTS; client++) {
        epoll_event event = {EPOLLIN, {.fd = client}};
        sockets[client] = connect_to(port);
        if (epoll_ctl(poller, EPOLL_CTL_ADD, sockets[client], &event))
            die("cannot poll");
        ask(client);
    }
    std::chrono::duration<double> longest{}, passed{};
    for (auto start = clock::now(); passed.count() < duration; passed = clock::now() - start) {
        epoll_event events[CLIENTS];
        for (int i = 0, ready = epoll_wait(poller, events, CLIENTS, 100); i < ready; i++) {
            int client = events[i].data.fd;
            char reply[256] = "";
            if (read(sockets[client], reply, sizeof reply - 1) != 4 || reply[0] != ':')
                die(std::string("the server said: ") + reply);
            longest = std::max<decltype(longest)>(longest, clock::now() - asked[client]);
            answered++;
            ask(client);
        }
    }
    printf("%.0f %.0f\n", answered / passed.count(), longest.count() * 1000);
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "make"))
        make(number(argv[2]));
    else if (argc == 5 && !strcmp(argv[1], "clients"))
        clients(number(argv[2]), number(argv[3]), number(argv[4]));
    else
        die("usage: tenants make FILTERS | tenants clients PORT FILTERS SECONDS");
}
