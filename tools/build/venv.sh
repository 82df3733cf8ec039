# Sourced by the scripts in tools/. On Windows they run in Git Bash or MSYS2.
case "$(uname -s)" in
  MINGW* | MSYS* | CYGWIN*) on_windows=yes bin=.venv/Scripts ;;
  *) on_windows="" bin=.venv/bin ;;
esac
