/* Work for the passes: helpers to inline, a switch, loops, twins, and calls through a table. */
#include <stdio.h>
#include <string.h>

struct stack { int depth, items[16]; };

static void push(struct stack *stack, int item) {
  if (stack->depth < 16) stack->items[stack->depth++] = item;
}

static int pop(struct stack *stack) { return stack->depth ? stack->items[--stack->depth] : 0; }

int interpret(const char *program, int input) {
  struct stack stack = {0};
  for (; *program; program++) {
    int top = pop(&stack);
    switch (*program) {
    case '+': push(&stack, pop(&stack) + top); break;
    case '*': push(&stack, pop(&stack) * top % 1009); break;
    case 'd': push(&stack, top), push(&stack, top); break;
    case 'x': push(&stack, top), push(&stack, input); break;
    default: push(&stack, top), push(&stack, *program - '0');
    }
  }
  return pop(&stack);
}

void blur(int *out, const int *in, int rows, int columns, const int *weights, int shift, int low, int high) {
  for (int y = 1; y < rows - 1; y++)
    for (int x = 1; x < columns - 1; x++) {
      int sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) sum += in[(y + dy) * columns + x + dx] * weights[3 * dy + dx + 4];
      sum >>= shift;
      out[y * columns + x] = sum < low + y ? low + y : sum > high - y ? high - y : sum;
    }
}

int vowels(const char *text) {
  int count = 0;
  for (; *text; text++) count += strchr("aeiou", *text) ? 3 : *text == ' ' ? -1 : *text % 7;
  return count;
}

int vowels_again(const char *text) {
  int count = 0;
  for (; *text; text++) count += strchr("aeiou", *text) ? 3 : *text == ' ' ? -1 : *text % 7;
  return count;
}

/* It overflows the stack unless these stay tail calls. */
__attribute__((noinline)) int is_odd(long number);
__attribute__((noinline)) int is_even(long number) { return number ? is_odd(number - 1) : 1; }
__attribute__((noinline)) int is_odd(long number) { return number ? is_even(number - 1) : 0; }

int main(int argc, char **argv) {
  int in[64], out[64] = {0}, weights[9] = {1, 2, 1, 2, 4, 2, 1, 2, 1};
  for (int i = 0; i < 64; i++) in[i] = interpret("xd*3+x*", i + argc);
  blur(out, in, 8, 8, weights, 4, 0, 900);
  for (int i = 0; i < 64; i++) printf("%d ", out[i]);
  printf("%d %d %d %s:%d\n", vowels("one two"), vowels_again(argv[0]), is_even(30000000 + argc), __FILE__, __LINE__);
  return vowels == vowels_again;
}
