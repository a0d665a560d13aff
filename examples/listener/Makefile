CFLAGS = -O2

listener: main.o features.o network.o
	$(CC) $(CFLAGS) $^ -o $@

main.o features.o network.o: listener.h
