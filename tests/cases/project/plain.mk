CFLAGS = -O2 -Wall -Werror -MMD
CXXFLAGS = $(CFLAGS)

check: check.o scale.o
	$(CXX) $^ -o program
	./program
