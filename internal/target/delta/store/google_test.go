//go:build !nocloud

package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/api/storage/v1"
)

// googleServer serves the bucket b as Cloud Storage's JSON API does, for uploads of one chunk.
type googleServer struct {
	t       *testing.T
	objects map[string][]byte
}

func startGoogle(t *testing.T) {
	g, routes := googleServer{t, map[string][]byte{}}, http.NewServeMux()
	routes.HandleFunc("POST /upload/storage/v1/b/b/o", g.insert)
	routes.HandleFunc("GET /storage/v1/b/b/o", g.list)
	routes.HandleFunc("/storage/v1/b/b/o/{name}", g.object)
	routes.HandleFunc("/storage/v1/b/busy/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	var turn sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
}

func readUpload(r *http.Request) (object storage.Object, data []byte, err error) {
	_, parameters, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if err != nil {
		return object, nil, err
	}
	parts := multipart.NewReader(r.Body, parameters["boundary"])
	var contents [2][]byte
	for i := range contents {
		part, err := parts.NextPart()
		if err != nil {
			return object, nil, err
		}
		if contents[i], err = io.ReadAll(part); err != nil {
			return object, nil, err
		}
	}
	err = json.Unmarshal(contents[0], &object)
	return object, contents[1], err
}

func (g googleServer) insert(w http.ResponseWriter, r *http.Request) {
	object, data, err := readUpload(r)
	switch _, exists := g.objects[object.Name]; {
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case exists && r.URL.Query().Get("ifGenerationMatch") == "0":
		w.WriteHeader(http.StatusPreconditionFailed)
	default:
		g.objects[object.Name] = data
		g.reply(w, g.describe(object.Name))
	}
}

// list gives one object or one folder on each page.
func (g googleServer) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var page storage.Objects
	for _, name := range slices.Sorted(maps.Keys(g.objects)) {
		rest, inside := strings.CutPrefix(name, query.Get("prefix"))
		folder, _, nested := strings.Cut(rest, query.Get("delimiter"))
		if !inside || folder <= query.Get("pageToken") {
			continue
		}
		if page.NextPageToken = folder; nested {
			page.Prefixes = []string{query.Get("prefix") + folder + "/"}
		} else {
			page.Items = []*storage.Object{g.describe(name)}
		}
		break
	}
	g.reply(w, page)
}

func (g googleServer) object(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	switch data, exists := g.objects[name]; {
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(g.objects, name)
	case r.URL.Query().Get("alt") == "media":
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	default:
		g.reply(w, g.describe(name))
	}
}

func (g googleServer) describe(name string) *storage.Object {
	return &storage.Object{Name: name, Size: uint64(len(g.objects[name])), Updated: "2031-03-04T01:02:03.456Z"}
}

func (g googleServer) reply(w http.ResponseWriter, body json.Marshaler) {
	if err := json.NewEncoder(w).Encode(body); err != nil {
		g.t.Error(err)
	}
}

func TestGoogleStorageKeepsTheContract(t *testing.T) {
	startGoogle(t)
	checkContract(t, "gs://b/some/lake")
}

func TestABusyGoogleStorageIsAPassingFault(t *testing.T) {
	startGoogle(t)
	s, err := Open(t.Context(), "gs://busy")
	must(t, err)
	defer func() { must(t, s.Close()) }()
	if _, err := s.Read(t.Context(), "file"); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
