//go:build !nocloud

package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

// googleBucket speaks Cloud Storage's JSON API.
type googleBucket struct {
	client *http.Client
	// objects and uploads are the URLs of the bucket's two collections.
	objects, uploads string
}

type googleObject struct {
	Name        string    `json:"name"`
	ContentType string    `json:"contentType,omitempty"`
	CRC32C      []byte    `json:"crc32c,omitempty"`
	Size        int64     `json:"size,string,omitempty"`
	Updated     time.Time `json:"updated,omitzero"`
	Generation  string    `json:"generation,omitempty"`
}

func (o googleObject) entry() Entry {
	return Entry{Name: o.Name, Modified: o.Updated, Size: o.Size, Version: o.Generation}
}

type googlePage struct {
	Items         []googleObject `json:"items"`
	Prefixes      []string       `json:"prefixes"`
	NextPageToken string         `json:"nextPageToken"`
}

type googleError struct {
	status  int
	message string
}

func (e googleError) Error() string {
	return fmt.Sprintf("Cloud Storage answered %d: %s", e.status, cmp.Or(e.message, http.StatusText(e.status)))
}

// googleTransport marks a request that got no reply with errBroken, unless the
// server is not one to trust, which waiting does not mend.
type googleTransport struct{ base http.RoundTripper }

func (t googleTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := t.base.RoundTrip(request)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if err == nil || untrusted {
		return reply, err
	}
	return nil, fmt.Errorf("%w: %w", errBroken, err)
}

func openGoogle(ctx context.Context, address *url.URL) (objects, error) {
	if address.RawQuery != "" {
		return nil, errors.New("a gs:// location takes no parameters")
	}
	host, client := strings.TrimSuffix(os.Getenv("STORAGE_EMULATOR_HOST"), "/"), &http.Client{Transport: googleTransport{http.DefaultTransport}}
	if host == "" {
		// A token is renewed outside the context of the request that needs it.
		ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: time.Minute})
		tokens, err := google.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/devstorage.read_write")
		if err != nil {
			return nil, fmt.Errorf("%w; set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`", err)
		}
		host, client.Transport = "https://storage.googleapis.com", &oauth2.Transport{Base: client.Transport, Source: oauth2.ReuseTokenSource(nil, tokens)}
	} else if !strings.Contains(host, "://") {
		host = "http://" + host
	}
	path := "/storage/v1/b/" + url.PathEscape(address.Host) + "/o"
	return googleBucket{client: client, objects: host + path, uploads: host + "/upload" + path}, nil
}

func (g googleBucket) put(ctx context.Context, key string, content *io.SectionReader, mode putMode) error {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.Copy(sum, content); err != nil {
		return err
	}
	described, err := json.Marshal(googleObject{Name: key, ContentType: contentType, CRC32C: sum.Sum(nil)})
	if err != nil {
		return err
	}
	query := url.Values{"uploadType": {"multipart"}}
	if mode == ifAbsent {
		query.Set("ifGenerationMatch", "0")
	}
	boundary := rand.Text()
	head := fmt.Appendf(nil, "--%[1]s\r\nContent-Type: application/json\r\n\r\n%[2]s\r\n--%[1]s\r\nContent-Type: %[3]s\r\n\r\n", boundary, described, contentType)
	tail := "\r\n--" + boundary + "--\r\n"
	body := func() io.ReadCloser {
		return io.NopCloser(io.MultiReader(bytes.NewReader(head), io.NewSectionReader(content, 0, content.Size()), strings.NewReader(tail)))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.uploads+"?"+query.Encode(), body())
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "multipart/related; boundary="+boundary)
	request.ContentLength = int64(len(head)+len(tail)) + content.Size()
	request.GetBody = func() (io.ReadCloser, error) { return body(), nil }
	return drain(g.send(request))
}

func (g googleBucket) get(ctx context.Context, key string, part span) (io.ReadCloser, error) {
	return g.ask(ctx, http.MethodGet, g.object(key)+"?alt=media", part)
}

func (g googleBucket) stat(ctx context.Context, key string) (Entry, error) {
	object, err := decode[googleObject](g.ask(ctx, http.MethodGet, g.object(key), span{}))
	return object.entry(), err
}

func (g googleBucket) list(ctx context.Context, query listQuery) (page []Entry, next string, err error) {
	parameters := url.Values{"prefix": {query.prefix}, "delimiter": {"/"}}
	if query.start != "" {
		parameters.Set("startOffset", query.start)
	}
	if query.token != "" {
		parameters.Set("pageToken", query.token)
	}
	if query.pageSize > 0 {
		parameters.Set("maxResults", fmt.Sprint(query.pageSize))
	}
	reply, err := decode[googlePage](g.ask(ctx, http.MethodGet, g.objects+"?"+parameters.Encode(), span{}))
	if err != nil {
		return nil, "", err
	}
	for _, object := range reply.Items {
		page = append(page, object.entry())
	}
	for _, folder := range reply.Prefixes {
		page = append(page, Entry{Name: folder, Folder: true})
	}
	return page, reply.NextPageToken, nil
}

func (g googleBucket) remove(ctx context.Context, key string) error {
	return drain(g.ask(ctx, http.MethodDelete, g.object(key), span{}))
}

// object escapes more than url.PathEscape, which leaves a plus sign ambiguous.
func (g googleBucket) object(key string) string {
	return g.objects + "/" + strings.ReplaceAll(url.QueryEscape(key), "+", "%20")
}

func (g googleBucket) ask(ctx context.Context, method, address string, part span) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, http.NoBody)
	if err != nil {
		return nil, err
	}
	if header := part.header(); header != "" {
		request.Header.Set("Range", header)
	}
	return g.send(request)
}

func (g googleBucket) send(request *http.Request) (io.ReadCloser, error) {
	reply, err := g.client.Do(request) //nolint:bodyclose // The caller closes the replyBody, and decode that of a refusal.
	if err != nil {
		return nil, err
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return replyBody{reply.Body}, nil
	}
	// Not every refusal comes with JSON, and the status is enough.
	refusal, _ := decode[struct{ Error struct{ Message string } }](reply.Body, nil)
	return nil, googleError{reply.StatusCode, refusal.Error.Message}
}

func decode[T any](body io.ReadCloser, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	err = json.NewDecoder(body).Decode(&value)
	return value, errors.Join(err, drain(body, nil))
}

// drain reads a reply to its end, so that its connection can be used again.
func drain(body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, body)
	return errors.Join(err, body.Close())
}
