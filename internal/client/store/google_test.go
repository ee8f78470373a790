//go:build !nocloud

package store

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// googleServer serves the bucket b as Cloud Storage's JSON API does.
type googleServer struct {
	t           *testing.T
	objects     map[string][]byte
	generations map[string]int
}

// These spell the API's fields apart from the types under test.
type (
	servedObject struct {
		Name       string `json:"name"`
		Size       string `json:"size"`
		Updated    string `json:"updated"`
		CRC32C     string `json:"crc32c"`
		Generation string `json:"generation"`
	}
	servedPage struct {
		Items         []servedObject `json:"items,omitempty"`
		Prefixes      []string       `json:"prefixes,omitempty"`
		NextPageToken string         `json:"nextPageToken,omitempty"`
	}
)

func startGoogle(t *testing.T) {
	g, routes := googleServer{t, map[string][]byte{}, map[string]int{}}, http.NewServeMux()
	routes.HandleFunc("POST /upload/storage/v1/b/b/o", g.insert)
	routes.HandleFunc("GET /storage/v1/b/b/o", g.list)
	routes.HandleFunc("/storage/v1/b/b/o/{name}", g.object)
	var turn sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
}

func readUpload(r *http.Request) (object servedObject, data []byte, err error) {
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
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
	switch _, exists := g.objects[object.Name]; {
	case err != nil, object.CRC32C != base64.StdEncoding.EncodeToString(sum):
		w.WriteHeader(http.StatusBadRequest)
	case exists && r.URL.Query().Get("ifGenerationMatch") == "0":
		w.WriteHeader(http.StatusPreconditionFailed)
	default:
		g.objects[object.Name] = data
		g.generations[object.Name]++
		replyJSON(g.t, w, g.describe(object.Name))
	}
}

// list gives one object or one folder on each page.
func (g googleServer) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var page servedPage
	for _, name := range slices.Sorted(maps.Keys(g.objects)) {
		rest, inside := strings.CutPrefix(name, query.Get("prefix"))
		folder, _, nested := strings.Cut(rest, query.Get("delimiter"))
		if !inside || name < query.Get("startOffset") || folder <= query.Get("pageToken") {
			continue
		}
		if page.NextPageToken = folder; nested {
			page.Prefixes = []string{query.Get("prefix") + folder + "/"}
		} else {
			page.Items = []servedObject{g.describe(name)}
		}
		break
	}
	replyJSON(g.t, w, page)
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
		replyJSON(g.t, w, g.describe(name))
	}
}

func (g googleServer) describe(name string) servedObject {
	return servedObject{Name: name, Size: strconv.Itoa(len(g.objects[name])), Generation: strconv.Itoa(g.generations[name]), Updated: "2031-03-04T01:02:03.456Z"}
}

func replyJSON[T servedObject | servedPage](t *testing.T, w http.ResponseWriter, body T) {
	if err := json.NewEncoder(w).Encode(body); err != nil {
		t.Error(err)
	}
}

func TestGoogleStorageKeepsTheContract(t *testing.T) {
	startGoogle(t)
	checkContract(t, "gs://b/some/lake")
}

// googleAt returns a bucket that is served over HTTP/2, as Google's are.
func googleAt(t *testing.T, serve http.HandlerFunc) Store {
	server := httptest.NewUnstartedServer(serve)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	client := &http.Client{Transport: googleTransport{server.Client().Transport}}
	return bucket{objects: googleBucket{client: client, objects: server.URL, uploads: server.URL}}
}

func TestWhatGoogleListsAsRetriableIsATemporaryFault(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		serve     http.HandlerFunc
		temporary bool
	}{
		"408": {status(408), true}, "429": {status(429), true}, "500": {status(500), true}, "503": {status(503), true},
		"400": {status(400), false}, "403": {status(403), false},
		"a stream reset before the reply": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
		"a stream reset within the reply": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "{")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}, true},
	} {
		s := googleAt(t, c.serve)
		_, readErr := s.Read(t.Context(), "file")
		_, listErr := s.List(t.Context(), "")
		for _, err := range []error{readErr, listErr, Put(t.Context(), s, "file", []byte("text"))} {
			if err == nil || errors.Is(err, ErrUnavailable) != c.temporary {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestAReplyThatEndsEarlyIsNotTheEndOfTheFile(t *testing.T) {
	s := googleAt(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("alt") != "media" {
			replyJSON(t, w, servedObject{Size: "100", Updated: "2031-03-04T01:02:03Z"})
		}
	})
	file, err := s.Open(t.Context(), "file")
	must(t, err)
	defer func() { must(t, file.Close()) }()
	if _, err := file.ReadAt(make([]byte, 10), 0); !errors.Is(err, ErrUnavailable) || errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestGoogleStorageIsSentTheTokenOfTheDefaultCredentials(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token" && r.FormValue("refresh_token") == "lasting":
			_, _ = io.WriteString(w, `{"access_token":"brief","token_type":"Bearer","expires_in":3600}`)
		case r.Header.Get("Authorization") == "Bearer brief":
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `{"error":{"code":403,"message":"you may not read"}}`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "credentials.json")
	const credentials = `{"type":"authorized_user","client_id":"a","client_secret":"b","refresh_token":"lasting","token_uri":"%s/token"}`
	must(t, os.WriteFile(file, fmt.Appendf(nil, credentials, server.URL), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	s, err := Open(t.Context(), "gs://b")
	must(t, err)
	cloud := s.(bucket).objects.(googleBucket)
	if want := "https://storage.googleapis.com/storage/v1/b/b/o"; cloud.objects != want {
		t.Errorf("objects are at %s, want %s", cloud.objects, want)
	}
	cloud.objects = server.URL
	_, err = bucket{objects: cloud}.Read(t.Context(), "file")
	if want := "Cloud Storage answered 403: you may not read"; err == nil || err.Error() != want || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, want %s", err, want)
	}
}
