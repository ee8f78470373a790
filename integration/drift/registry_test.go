package drift_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/peer/registry"
)

// movableRegistry is one address, behind which the registry can be replaced.
type movableRegistry struct {
	*sr.Client
	t      *testing.T
	url    string
	behind atomic.Pointer[url.URL]
	// codecs are keyed by a schema's text, since an id may change its meaning.
	codecs map[string]*goavro.Codec
}

func newMovableRegistry(t *testing.T) *movableRegistry {
	t.Helper()
	r := &movableRegistry{t: t, codecs: map[string]*goavro.Codec{}}
	r.wipe()
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(request *httputil.ProxyRequest) { request.SetURL(r.behind.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(front.Close)
	client, err := sr.NewClient(sr.URLs(front.URL))
	must(t, err)
	r.Client, r.url = client, front.URL
	return r
}

// start starts an empty registry that is not yet behind the address.
func (r *movableRegistry) start() *url.URL {
	server, err := registry.Start()
	must(r.t, err)
	r.t.Cleanup(server.Close)
	address, err := url.Parse(server.URL())
	must(r.t, err)
	return address
}

func (r *movableRegistry) wipe() (undo func()) { return r.moveTo(r.start()) }

func (r *movableRegistry) moveTo(address *url.URL) (undo func()) {
	was := r.behind.Swap(address)
	return func() { r.behind.Store(was) }
}

// decoder returns a function that gives an Avro event's new row. It asks for each id once.
func (r *movableRegistry) decoder(ctx context.Context) decoder {
	byID := map[int]*goavro.Codec{}
	return func(value []byte, image string) (row, error) {
		id, body, err := new(sr.ConfluentHeader).DecodeID(value)
		if err == nil && byID[id] == nil {
			byID[id], err = r.codec(ctx, id)
		}
		if err != nil {
			return nil, err
		}
		native, _, err := byID[id].NativeFromBinary(body)
		envelope, _ := native.(map[string]any)
		found, _ := unwrap(envelope[image]).(map[string]any)
		for name, value := range found {
			found[name] = unwrap(value)
		}
		return found, err
	}
}

func (r *movableRegistry) codec(ctx context.Context, id int) (*goavro.Codec, error) {
	schema, err := r.SchemaByID(ctx, id)
	if err == nil && r.codecs[schema.Schema] == nil {
		r.codecs[schema.Schema], err = goavro.NewCodec(schema.Schema)
	}
	return r.codecs[schema.Schema], err
}

// unwrap returns a union's value, which goavro gives as a map with one entry.
func unwrap(value any) any {
	union, _ := value.(map[string]any)
	for _, branch := range union {
		return branch
	}
	return value
}

func wipeRegistry(e *event) {
	e.begin()
	e.undo = e.registry.wipe()
}

// swapRegistry gives each id to a schema that reads the same bytes, with two columns exchanged.
func swapRegistry(e *event) {
	ctx, address := e.t.Context(), e.registry.start()
	other, err := sr.NewClient(sr.URLs(address.String()))
	e.must(err)
	exchange := strings.NewReplacer(`"note"`, `"city"`, `"city"`, `"note"`)
	stored, err := e.registry.AllSchemas(ctx)
	e.must(err)
	byID, highest := map[int]string{}, 0
	for _, s := range stored {
		byID[s.ID], highest = exchange.Replace(s.Schema.Schema), max(highest, s.ID)
	}
	for id := 1; id <= highest; id++ {
		text, used := byID[id]
		if !used {
			text = fmt.Sprintf(`{"type":"record","name":"Other%d","fields":[]}`, id)
		}
		_, err := other.CreateSchema(ctx, e.newName("other"), sr.Schema{Schema: text})
		e.must(err)
	}
	e.begin()
	e.undo = e.registry.moveTo(address)
}

func deleteSubjects(e *event) {
	e.begin()
	for _, subject := range []string{e.table.topic + "-key", e.table.topic + "-value"} {
		for _, how := range []sr.DeleteHow{sr.SoftDelete, sr.HardDelete} {
			_, err := e.registry.DeleteSubject(e.t.Context(), subject, how)
			e.must(err)
		}
	}
}

func (e *event) lowerCompatibility(t *table) {
	e.must(e.registry.SetCompatibility(e.t.Context(), sr.SetCompatibility{Level: sr.CompatNone}, t.topic+"-value")[0].Err)
}
