/* Preloaded into a workload, it notes where each thread is, several thousand times a second.
 *
 * NEUROVEC_SAMPLED lists the programs and libraries of interest, each between line breaks. A process that has
 * none of them is left alone. The others each write two files to the folder NEUROVEC_SAMPLES: one holds a count
 * and then addresses, and the other, NAME.map, has a line "base start end path" for each loaded segment.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* Timers of CPU time tick too coarsely. SIGURG is ignored by default, so a stray one ends nothing. */
enum { PERIOD_NS = 197000, CAPACITY = 1 << 22, SIGNAL = SIGURG };

static uint64_t *samples;
static char map_path[PATH_MAX + 8];
static pthread_key_t timer_key;

static void note(int number, siginfo_t *info, void *context) {
  mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
  uint64_t slot = __atomic_add_fetch(samples, 1, __ATOMIC_RELAXED);
#ifdef __x86_64__
  if (slot < CAPACITY) samples[slot] = machine->gregs[REG_RIP];
#else
  if (slot < CAPACITY) samples[slot] = machine->pc;
#endif
}

static void stop_timer(void *timer) {
  timer_delete(*(timer_t *)timer);
  free(timer);
}

static void start_timer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL};
  struct itimerspec period = {{0, PERIOD_NS}, {0, PERIOD_NS}};
  timer_t *timer = malloc(sizeof *timer);
  event._sigev_un._tid = syscall(SYS_gettid);
  if (!timer || timer_create(CLOCK_MONOTONIC, &event, timer)) return;
  sigset_t ours; /* Thread pools often block every signal. */
  sigemptyset(&ours);
  sigaddset(&ours, SIGNAL);
  pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
  pthread_setspecific(timer_key, timer);
  timer_settime(*timer, 0, &period, NULL);
}

/* With no stream, it only looks for a module of interest. */
static int list_module(struct dl_phdr_info *module, size_t size, void *stream) {
  char path[PATH_MAX + 2] = "\n";
  const char *wanted = getenv("NEUROVEC_SAMPLED");
  if (!wanted || !realpath(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", path + 1)) return 0;
  if (!strstr(wanted, strcat(path, "\n"))) return 0;
  if (!stream) return 1;
  for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
    unsigned long base = module->dlpi_addr, start = base + part->p_vaddr;
    if (part->p_type == PT_LOAD) fprintf(stream, "%lu %lu %lu %s", base, start, start + part->p_memsz, path + 1);
  }
  return 0;
}

__attribute__((destructor)) static void list_modules(void) {
  FILE *stream = samples ? fopen(map_path, "a") : NULL;
  if (!stream) return;
  dl_iterate_phdr(list_module, stream);
  fclose(stream);
}

__attribute__((constructor)) static void start(void) {
  const char *folder = getenv("NEUROVEC_SAMPLES");
  char path[PATH_MAX];
  if (!folder || !dl_iterate_phdr(list_module, NULL)) return;
  snprintf(path, sizeof path, "%s/XXXXXX", folder);
  int file = mkstemp(path);
  if (file < 0) return;
  size_t size = CAPACITY * sizeof *samples;
  void *shared = ftruncate(file, size) ? MAP_FAILED : mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED) return;
  samples = shared;
  snprintf(map_path, sizeof map_path, "%s.map", path);
  list_modules();
  sigaction(SIGNAL, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  pthread_key_create(&timer_key, stop_timer);
  pthread_atfork(NULL, NULL, start_timer);
  start_timer();
}

struct task {
  void *(*run)(void *), *argument;
};

static void *run_sampled(void *boxed) {
  struct task task = *(struct task *)boxed;
  free(boxed);
  start_timer();
  return task.run(task.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
  __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
  struct task *task = samples ? malloc(sizeof *task) : NULL;
  if (!task) return create(thread, attributes, run, argument);
  *task = (struct task){run, argument};
  return create(thread, attributes, run_sampled, task);
}
