package bench_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// rehearsal is what the baselines take from an untimed run of ctcast with Avro.
type rehearsal struct {
	// records is the path of a sample of its records, for the floor.
	records string
	tape    tape
}

func rehearse(w workload, s *source, flags []string) (*rehearsal, error) {
	const perPartition = 500
	type sample struct {
		Key, Value []byte
		Headers    []kgo.RecordHeader
	}
	var samples []sample
	taken := map[int32]int{}
	result, r := &rehearsal{}, newRun(w, s)
	r.onRecord = func(_ int, record *kgo.Record) {
		if taken[record.Partition]++; taken[record.Partition] <= perPartition {
			samples = append(samples, sample{record.Key, record.Value, record.Headers})
		}
	}
	if _, err := r.measure(s.Context(), ctcast{format: ctcastAvro, flags: flags, tape: &result.tape}.start); err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err := gob.NewEncoder(&file).Encode(samples)
	result.records = s.env.WriteFile("records.gob", file.String())
	return result, err
}

// tape holds what each connection sent to the source, and counts what came back.
type tape struct {
	mu       sync.Mutex
	requests []*bytes.Buffer
	replied  atomic.Int64
}

func (t *tape) record(client, server io.Reader) (requests, replies io.Reader) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sent := new(bytes.Buffer)
	t.requests = append(t.requests, sent)
	return io.TeeReader(client, sent), io.TeeReader(server, t)
}

func (t *tape) Write(reply []byte) (int, error) {
	t.replied.Add(int64(len(reply)))
	return len(reply), nil
}

// readRaw sends the simulator ctcast's own requests again, one at a time, and
// only drains the packets of the replies.
func readRaw(s *source) (outcome, error) {
	t := &s.rehearsal.tape
	runtime.GC()
	began, drained := time.Now(), int64(0)
	for _, requests := range t.requests {
		n, err := replayConnection(s.env.Sim.Addr(), requests.Bytes())
		if err != nil {
			return outcome{}, err
		}
		drained += n
	}
	elapsed := time.Since(began).Seconds()
	if want := t.replied.Load(); drained < want*99/100 {
		return outcome{}, fmt.Errorf("the replies had %d bytes, where ctcast got %d", drained, want)
	}
	return outcome{s.events, map[string]float64{rate: float64(s.events) / elapsed, seconds: elapsed}}, nil
}

// A TDS packet's header starts with its type, its status and its length.
const (
	packetHeaderSize = 8
	attention        = 6
	endOfMessage     = 1
)

func replayConnection(addr string, packets []byte) (drained int64, err error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	replies := bufio.NewReaderSize(conn, 256<<10)
	for len(packets) >= packetHeaderSize {
		packet := packets[:binary.BigEndian.Uint16(packets[2:])]
		packets = packets[len(packet):]
		if packet[0] == attention {
			continue // the reply that it cut short has been drained whole
		}
		if _, err := conn.Write(packet); err != nil {
			return 0, err
		}
		for waiting := packet[1]&endOfMessage != 0; waiting; {
			header, err := replies.Peek(packetHeaderSize)
			if err != nil {
				return 0, err
			}
			waiting = header[1]&endOfMessage == 0
			n, err := replies.Discard(int(binary.BigEndian.Uint16(header[2:])))
			if err != nil {
				return 0, err
			}
			drained += int64(n)
		}
	}
	return drained, nil
}
