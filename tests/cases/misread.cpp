// What a symbolic run could misread. With `--hint 4,16`, clang 19 miscompiles each loop that is refused here.
#include <algorithm>

struct Reader { int *from; int *in() { return from; } };
struct Writer { int *to; int *out() { return to; } };
struct Pipe : Reader, Writer { void run(int n); };
struct Left : Reader {};
struct Right : Reader {};
struct Twice : Left, Right { void run(int n); };

void Pipe::run(int n) {
  for (int i = 0; i < n; i++) to[i] = from[i] + 1;                           // want may overlap
  for (int i = 0; i < n; i++) out()[i] = in()[i] + 1;                        // want may overlap
  for (int i = 0; i < n; i++) this->to[i] = this->from[i] + 1;               // want may overlap
  for (int i = 0; i < n; i++) to[i] = this->to[i] * 3;                       // want hint
}
void Twice::run(int n) {
  for (int i = 0; i < n; i++) Left::from[i] = Right::from[i] + 1;            // want may overlap
}
