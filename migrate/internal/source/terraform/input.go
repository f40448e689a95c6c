package terraform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// DecodeFile is [Decode] for a file.
func DecodeFile(ctx context.Context, path string, e StateSink) (*Document, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &nsg.Error{Message: path + " does not exist", Hint: "check the path", Err: err}
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > maxInputSize {
		return nil, tooLarge(path)
	}
	return Decode(ctx, f, path, e)
}

// maxInputSize bounds a state or plan. Memory does not grow with it, but time
// does, and an endless pipe must end.
const maxInputSize int64 = 4 << 30

func tooLarge(name string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s is larger than the limit of %d GiB", name, maxInputSize>>30),
		Hint:    "check that it is a Terraform state or plan; if so, keep only its network resources, with jq for one",
	}
}

// boundedReader ends a read at a size limit or when the context is done. It
// keeps its failure, to tell that apart from the faults of the content.
type boundedReader struct {
	ctx  context.Context
	r    io.Reader
	name string
	left int64
	err  error
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.err == nil {
		b.err = b.ctx.Err()
	}
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.r.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		err = tooLarge(b.name)
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
