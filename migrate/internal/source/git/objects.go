package git

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
)

const (
	// maxObjectSize is above the size of any file that the HCL reader accepts.
	maxObjectSize = 16 << 20
	maxCacheSize  = 32 << 20
)

// errMissingObject differs from fs.ErrNotExist: the commit has the file, but the clone lacks its content.
var errMissingObject = errors.New("this clone lacks an object")

// objectReader reads objects from one long-running "git cat-file --batch". Commits share most of their files, so
// it caches the objects.
type objectReader struct {
	cmd       *exec.Cmd
	requests  io.WriteCloser
	replies   *bufio.Reader
	cache     map[string]rawObject
	cacheSize int
}

type rawObject struct {
	hash string
	data []byte
}

func startObjectReader(cmd *exec.Cmd) (*objectReader, error) {
	requests, requestErr := cmd.StdinPipe()
	replies, replyErr := cmd.StdoutPipe()
	cache := map[string]rawObject{}
	reader := &objectReader{cmd: cmd, requests: requests, replies: bufio.NewReader(replies), cache: cache}
	return reader, errors.Join(requestErr, replyErr, cmd.Start())
}

// object reads an object by its hash, or by a name such as "HASH^{tree}".
func (r *Repository) object(name string) (rawObject, error) {
	o := r.objects
	if cached, ok := o.cache[name]; ok {
		return cached, nil
	}
	_, _ = io.WriteString(o.requests, name+"\n") // if git has ended, there is no reply either
	header, _ := o.replies.ReadString('\n')
	var hash, kind string
	var size int
	if _, err := fmt.Sscan(header, &hash, &kind, &size); err != nil {
		return rawObject{}, errMissingObject
	}
	if size > maxObjectSize {
		_, _ = o.replies.Discard(size + 1)
		return rawObject{}, fmt.Errorf("it is larger than %d MiB", maxObjectSize>>20)
	}
	reply := make([]byte, size+1) // a line end follows the content
	if _, err := io.ReadFull(o.replies, reply); err != nil {
		return rawObject{}, err
	}
	o.cacheSize += size
	if o.cacheSize > maxCacheSize {
		clear(o.cache)
		o.cacheSize = size
	}
	o.cache[name] = rawObject{hash: hash, data: reply[:size]}
	return o.cache[name], nil
}
