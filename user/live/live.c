/* --live as one of the outputs. A thread of its own has the terminal from the first report on, so
 * that keys are answered while a report is made, and a stalled terminal holds up no report. */
#include "base/error.h"
#include "live/screen.h"
#include "report/format.h"
#include "report/hide_native.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define CONTROL(letter) ((letter) & 0x1f)
#define KEY_ESCAPE 27
#define TICK_MS 50
#define FAR (1 << 30)

struct live {
    const struct report_options *options;
    SCREEN *screen;
    GThread *thread;
    GAsyncQueue *snapshots;
    struct view view;
    int stopping;
};

/* Messages that would be drawn over are held back until the screen is given up. */
struct held_messages {
    int terminal, memory;
};

static struct held_messages hold_messages(void)
{
    struct held_messages held = {-1, -1};
    if (isatty(STDERR_FILENO) && (held.terminal = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0 &&
        (held.memory = memfd_create("messages", MFD_CLOEXEC)) >= 0)
        dup2(held.memory, STDERR_FILENO);
    return held;
}

static void release_messages(struct held_messages held)
{
    if (held.terminal < 0 || held.memory < 0)
        return;
    dup2(held.terminal, STDERR_FILENO);
    char text[4096];
    ssize_t size;
    for (off_t at = 0; (size = pread(held.memory, text, sizeof text, at)) > 0; at += size)
        fwrite(text, 1, (size_t)size, stderr);
    close(held.terminal);
    close(held.memory);
}

static int rows_of(int key)
{
    const int moves[][3] = {
        {KEY_UP, 'k', -1},           {KEY_DOWN, 'j', 1},    {KEY_PPAGE, KEY_PPAGE, -LINES / 2},
        {KEY_NPAGE, ' ', LINES / 2}, {KEY_HOME, 'g', -FAR}, {KEY_END, 'G', FAR},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++)
        if (key == moves[i][0] || key == moves[i][1])
            return moves[i][2];
    return 0;
}

/* Returns false for a key that quits. */
static bool press(struct view *view, int key)
{
    switch (key) {
    case 'q':
    case 'Q':
    case CONTROL('c'):
        return false;
    case '\n':
    case KEY_ENTER:
    case KEY_ESCAPE:
        view_open_stack(view, key != KEY_ESCAPE && !view->stack_open);
        break;
    case 's':
    case KEY_RIGHT:
        view_sort(view, (view->sorted_by + 1) % COLUMN_COUNT, false);
        break;
    case KEY_LEFT:
        view_sort(view, (view->sorted_by + COLUMN_COUNT - 1) % COLUMN_COUNT, false);
        break;
    case 'r':
        view_sort(view, view->sorted_by, !view->rising);
        break;
    case 'b':
    case 'c':
        view_set_baseline(view, key == 'b');
        break;
    case '\t':
        view_next_process(view);
        break;
    case CONTROL('l'):
        clearok(curscr, TRUE);
        break;
    default:
        view_move(view, rows_of(key));
    }
    return true;
}

/* SIGWINCH may go to any thread, or be blocked in all. */
static bool follow_size(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
           is_term_resized(size.ws_row, size.ws_col) && resizeterm(size.ws_row, size.ws_col) == OK;
}

static bool take_snapshots(struct live *live)
{
    bool taken = false;
    for (struct snapshot *snapshot; (snapshot = g_async_queue_try_pop(live->snapshots));) {
        view_show(&live->view, snapshot);
        snapshot_unref(snapshot);
        /* Every line is sent anew, since a launched command may have written over some. */
        redrawwin(stdscr);
        taken = true;
    }
    return taken;
}

/* Returns whether it was the user who ended it, or the terminal's hanging up. */
static bool interact(struct live *live)
{
    while (!g_atomic_int_get(&live->stopping)) {
        bool changed = take_snapshots(live);
        changed |= follow_size();
        for (int key; (key = getch()) != ERR; changed = true)
            if (!press(&live->view, key))
                return true;
        if (changed)
            screen_draw(&live->view);
        struct pollfd keys = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&keys, 1, TICK_MS) > 0 && keys.revents & (POLLHUP | POLLERR))
            return true;
    }
    return false;
}

static void *run(void *context)
{
    struct live *live = context;
    struct held_messages held = hold_messages();
    refresh();
    raw();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(TICK_MS);
    screen_prepare();
    bool quit = interact(live);
    endwin();
    release_messages(held);
    if (quit && !live->options->replaying)
        kill(getpid(), SIGTERM);
    return NULL;
}

static void *live_open(G_GNUC_UNUSED const char *path, const struct report_options *options,
                       GError **error)
{
    if (options->pair_by_name) {
        fail_usage(error, "--live shows one run; to compare two, leave it out or use -f FILE.html");
        return NULL;
    }
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        fail_usage(error, "--live needs a terminal; leave it out to get plain reports");
        return NULL;
    }
    setlocale(LC_CTYPE, "");
    SCREEN *screen = newterm(NULL, stdout, stdin);
    bool usable = screen && tigetstr("cup");
    if (screen)
        endwin();
    if (!usable) {
        fail(error, "--live cannot draw on a terminal of type '%s'; try TERM=xterm",
             g_getenv("TERM") ? g_getenv("TERM") : "");
        return NULL;
    }
    struct live *live = g_new0(struct live, 1);
    live->options = options;
    live->screen = screen;
    live->snapshots = g_async_queue_new_full((GDestroyNotify)snapshot_unref);
    view_init(&live->view, options->scale, options->ignore_free);
    if (options->baseline)
        live->view.baseline = snapshot_ref((struct snapshot *)options->baseline);
    return live;
}

static bool live_write(void *state, struct snapshot *snapshot, G_GNUC_UNUSED GError **error)
{
    struct live *live = state;
    struct snapshot *unseen = g_async_queue_try_pop(live->snapshots);
    if (unseen)
        snapshot_unref(unseen);
    g_async_queue_push(live->snapshots,
                       live->options->hide_native ? hide_native(snapshot) : snapshot_ref(snapshot));
    if (!live->thread)
        live->thread = g_thread_new("live", run, live);
    return true;
}

static void live_close(void *state)
{
    struct live *live = state;
    g_atomic_int_set(&live->stopping, !live->options->replaying);
    if (live->thread)
        g_thread_join(live->thread);
    take_snapshots(live);
    delscreen(live->screen);
    /* The screen is gone, so the last report is left in its place. */
    if (live->view.snapshot && !live->options->replaying) {
        text_write(stdout, live->view.snapshot, live->options);
        fflush(stdout);
    }
    view_clear(&live->view);
    g_async_queue_unref(live->snapshots);
    g_free(live);
}

const struct stateful_writer live_writer = {live_open, live_write, live_close};
