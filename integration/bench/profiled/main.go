// Command profiled is ctcast with Go's profiler running. Its first argument
// starts the names of the profiles, and the others are ctcast's.
package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"runtime/metrics"
	"runtime/pprof"
	"time"

	"github.com/ctcast/ctcast/internal/cli"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: profiled PATH-PREFIX COMMAND [FLAGS]")
	}
	prefix := os.Args[1]
	os.Args = os.Args[1:]
	var cpu, allocs bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		log.Fatal(err)
	}
	ctx, finish := context.WithCancel(context.Background())
	watched := make(chan error, 1)
	go func() { watched <- keepFullestHeap(ctx, prefix+".heap.pprof") }()
	code := cli.Main(cli.Run)
	finish()
	pprof.StopCPUProfile()
	err := errors.Join(<-watched, pprof.Lookup("allocs").WriteTo(&allocs, 0))
	err = errors.Join(err, save(prefix+".cpu.pprof", &cpu), save(prefix+".allocs.pprof", &allocs))
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// keepFullestHeap profiles the heap when it has grown, as it is empty at the end.
func keepFullestHeap(ctx context.Context, path string) error {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var fullest bytes.Buffer
	for most := uint64(0); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if metrics.Read(live); live[0].Value.Uint64() >= most+most/10 {
			most = live[0].Value.Uint64()
			fullest.Reset()
			if err := pprof.WriteHeapProfile(&fullest); err != nil {
				return err
			}
		}
	}
	return save(path, &fullest)
}

func save(path string, profile *bytes.Buffer) error {
	return os.WriteFile(path, profile.Bytes(), 0o600)
}
