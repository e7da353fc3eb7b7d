// Stands in for the kernel's side of a USB camera, so that GStreamer's real v4l2src can run. Load it with LD_PRELOAD.
//
// /dev/v4l/by-id/stand-in-NAME is the folder $STAND_IN_USB/NAME, which may be a link. The camera has one mode, 320x240
// at 10 frames a second, in each format for which the folder has a frame: the files YUYV and MJPG. The files
// `forbidden`, `busy` and `no_bandwidth` give it those faults, and removing the folder unplugs it.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstring>
#include <deque>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

namespace {

constexpr uint32_t kWidth = 320, kHeight = 240, kFps = 10;
constexpr uint32_t kBufferBytes = 3 * 65536;  // A frame, in whole pages of any size.

// Its descriptor is a memory file, which holds the buffers and so can be mapped and polled like the real one.
class Camera {
 public:
  explicit Camera(std::string folder) : folder_(std::move(folder)) {}

  bool has(const std::string& file) const { return access((folder_ + "/" + file).c_str(), F_OK) == 0; }

  // Returns an errno.
  int control(int descriptor, uint32_t request, void* argument) {
    if (request == VIDIOC_DQBUF) usleep(1000000 / kFps);
    if (!has(".")) return ENODEV;
    const std::lock_guard lock(mutex_);
    switch (request) {
      case VIDIOC_QUERYCAP: {
        auto& about = *static_cast<v4l2_capability*>(argument) = {};
        strcpy(reinterpret_cast<char*>(about.driver), "uvcvideo");
        about.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
      }
      case VIDIOC_ENUMINPUT:
        static_cast<v4l2_input*>(argument)->type = V4L2_INPUT_TYPE_CAMERA;
        return static_cast<v4l2_input*>(argument)->index == 0 ? 0 : EINVAL;
      case VIDIOC_G_INPUT:
        return *static_cast<int*>(argument) = 0;
      case VIDIOC_ENUM_FMT: {
        auto& format = *static_cast<v4l2_fmtdesc*>(argument);
        if (format.index >= formats().size()) return EINVAL;
        format.pixelformat = formats()[format.index];
        return 0;
      }
      case VIDIOC_ENUM_FRAMESIZES: {
        auto& size = *static_cast<v4l2_frmsizeenum*>(argument);
        size.type = V4L2_FRMSIZE_TYPE_DISCRETE;
        size.discrete = {kWidth, kHeight};
        return size.index == 0 ? 0 : EINVAL;
      }
      case VIDIOC_ENUM_FRAMEINTERVALS: {
        auto& interval = *static_cast<v4l2_frmivalenum*>(argument);
        interval.type = V4L2_FRMIVAL_TYPE_DISCRETE;
        interval.discrete = {1, kFps};
        return interval.index == 0 ? 0 : EINVAL;
      }
      case VIDIOC_S_FMT:
        if (has("busy")) return EBUSY;
        format_ = static_cast<v4l2_format*>(argument)->fmt.pix.pixelformat;
        [[fallthrough]];
      case VIDIOC_G_FMT:
        static_cast<v4l2_format*>(argument)->fmt.pix.pixelformat = format_;
        [[fallthrough]];
      case VIDIOC_TRY_FMT:
        fillIn(static_cast<v4l2_format*>(argument)->fmt.pix);
        return 0;
      case VIDIOC_G_PARM:
      case VIDIOC_S_PARM:
        static_cast<v4l2_streamparm*>(argument)->parm.capture.capability = V4L2_CAP_TIMEPERFRAME;
        static_cast<v4l2_streamparm*>(argument)->parm.capture.timeperframe = {1, kFps};
        return 0;
      case VIDIOC_REQBUFS: {
        const auto& buffers = *static_cast<v4l2_requestbuffers*>(argument);
        if (buffers.memory != V4L2_MEMORY_MMAP) return EINVAL;
        return buffers.count == 0 || ftruncate(descriptor, buffers.count * kBufferBytes) == 0 ? 0 : errno;
      }
      case VIDIOC_QBUF:
        queued_.push_back(static_cast<v4l2_buffer*>(argument)->index);
        [[fallthrough]];
      case VIDIOC_QUERYBUF:
        locate(*static_cast<v4l2_buffer*>(argument));
        return 0;
      case VIDIOC_DQBUF:
        return deliver(descriptor, *static_cast<v4l2_buffer*>(argument));
      case VIDIOC_STREAMON:
        return has("no_bandwidth") ? ENOSPC : 0;
      case VIDIOC_STREAMOFF:
        queued_.clear();
        return 0;
      default:
        return ENOTTY;
    }
  }

 private:
  std::vector<uint32_t> formats() const {
    std::vector<uint32_t> formats;
    if (has("YUYV")) formats.push_back(V4L2_PIX_FMT_YUYV);
    if (has("MJPG")) formats.push_back(V4L2_PIX_FMT_MJPEG);
    return formats;
  }

  static void fillIn(v4l2_pix_format& image) {
    const uint32_t format = image.pixelformat;
    image = {};
    image.pixelformat = format;
    image.width = kWidth;
    image.height = kHeight;
    image.field = V4L2_FIELD_NONE;
    image.bytesperline = format == V4L2_PIX_FMT_YUYV ? 2 * kWidth : 0;
    image.sizeimage = 2 * kWidth * kHeight;
    image.colorspace = V4L2_COLORSPACE_SRGB;
  }

  static void locate(v4l2_buffer& buffer) {
    buffer.length = kBufferBytes;
    buffer.m.offset = buffer.index * kBufferBytes;
  }

  int deliver(int descriptor, v4l2_buffer& buffer) {
    if (queued_.empty()) return EINVAL;
    buffer.index = queued_.front();
    queued_.pop_front();
    locate(buffer);
    std::ifstream file(folder_ + (format_ == V4L2_PIX_FMT_YUYV ? "/YUYV" : "/MJPG"));
    const std::string frame(std::istreambuf_iterator<char>(file), {});
    buffer.bytesused = pwrite(descriptor, frame.data(), std::min<size_t>(frame.size(), kBufferBytes), buffer.m.offset);
    buffer.field = V4L2_FIELD_NONE;
    buffer.sequence = sequence_++;
    return 0;
  }

  const std::string folder_;
  std::mutex mutex_;
  uint32_t format_ = V4L2_PIX_FMT_YUYV;
  uint32_t sequence_ = 0;
  std::deque<uint32_t> queued_;
};

std::mutex camerasMutex;
std::map<ino_t, std::shared_ptr<Camera>> cameras;

// Empty for any other path.
std::string folderOf(const char* path) {
  constexpr char kPrefix[] = "/dev/v4l/by-id/stand-in-";
  const char* const root = strncmp(path, kPrefix, sizeof kPrefix - 1) == 0 ? getenv("STAND_IN_USB") : nullptr;
  return root ? std::string(root) + "/" + (path + sizeof kPrefix - 1) : "";
}

ino_t inodeOf(int descriptor) {
  struct stat about;
  return fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode) && about.st_nlink == 0 ? about.st_ino : 0;
}

int failWith(int error) {
  errno = error;
  return -1;
}

int openCamera(const std::string& link) {
  const std::unique_ptr<char, decltype(&free)> folder(realpath(link.c_str(), nullptr), free);
  if (!folder) return -1;
  const auto camera = std::make_shared<Camera>(folder.get());
  if (camera->has("forbidden")) return failWith(EACCES);
  const int descriptor = memfd_create("camera", MFD_CLOEXEC);
  const std::lock_guard lock(camerasMutex);
  cameras[inodeOf(descriptor)] = camera;
  return descriptor;
}

// A camera that is plugged in looks like any other character device.
std::string pathToInspect(const char* path) {
  const std::string folder = folderOf(path);
  if (folder.empty()) return path;
  return access(folder.c_str(), F_OK) == 0 ? "/dev/null" : folder;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int access(const char* path, int mode) noexcept {
  return REAL(access)(pathToInspect(path).c_str(), mode);
}

#if __GLIBC_PREREQ(2, 33)
int stat64(const char* path, struct stat64* about) noexcept {
  return REAL(stat64)(pathToInspect(path).c_str(), about);
}
#else
int __xstat64(int version, const char* path, struct stat64* about) noexcept {
  return REAL(__xstat64)(version, pathToInspect(path).c_str(), about);
}
#endif

int open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  const std::string folder = folderOf(path);
  return folder.empty() ? REAL(open64)(path, flags, mode) : openCamera(folder);
}

int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  std::shared_ptr<Camera> camera;
  if (_IOC_TYPE(request) == 'V') {
    const std::lock_guard lock(camerasMutex);
    if (const auto found = cameras.find(inodeOf(descriptor)); found != cameras.end()) camera = found->second;
  }
  if (!camera) return REAL(ioctl)(descriptor, request, argument);
  const int error = camera->control(descriptor, request, argument);
  return error == 0 ? 0 : failWith(error);
}
}
#pragma GCC visibility pop
