//go:build !nocloud

package store

import (
	"context"
	"errors"
	"io"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

type azureContainer struct{ client *container.Client }

func (c azureContainer) put(ctx context.Context, key string, content *io.SectionReader, mode putMode) error {
	options := &blockblob.UploadOptions{HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new(contentType)}}
	if mode == ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := c.client.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(content), options)
	return err
}

func (c azureContainer) get(ctx context.Context, key string, part span) (io.ReadCloser, error) {
	reply, err := c.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: part.offset, Count: part.length}})
	return replyBody{reply.Body}, err
}

func (c azureContainer) stat(ctx context.Context, key string) (Entry, error) {
	reply, err := c.client.NewBlobClient(key).GetProperties(ctx, nil)
	if err != nil {
		return Entry{}, err
	}
	if reply.ContentLength == nil {
		return Entry{}, errors.New("the store did not give the size of " + key)
	}
	return Entry{Modified: valueOf(reply.LastModified), Size: *reply.ContentLength, Version: unquoted(string(valueOf(reply.ETag)))}, nil
}

func (c azureContainer) list(ctx context.Context, query listQuery) (page []Entry, next string, err error) {
	reply, err := c.client.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{
		Prefix: unlessEmpty(query.prefix), StartFrom: unlessEmpty(query.start), Marker: unlessEmpty(query.token), MaxResults: unlessEmpty(query.pageSize),
	}).NextPage(ctx)
	if err != nil {
		return nil, "", err
	}
	segment := valueOf(reply.Segment)
	for _, item := range segment.BlobItems {
		about := valueOf(item.Properties)
		page = append(page, Entry{
			Name: valueOf(item.Name), Modified: valueOf(about.LastModified), Size: valueOf(about.ContentLength), Version: unquoted(string(valueOf(about.ETag))),
		})
	}
	for _, folder := range segment.BlobPrefixes {
		page = append(page, Entry{Name: valueOf(folder.Name), Folder: true})
	}
	return page, valueOf(reply.NextMarker), nil
}

func (c azureContainer) remove(ctx context.Context, key string) error {
	_, err := c.client.NewBlobClient(key).Delete(ctx, nil)
	return err
}

func valueOf[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}
