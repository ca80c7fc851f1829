package main

//go:noinline
func cold() []byte {
	return make([]byte, 1<<20)
}

func main() {
	println(len(cold()))
}
