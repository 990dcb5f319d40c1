@echo off
rem As guard.sh, for Windows. It has no labels, since cmd may miss them in a file with LF line ends.
rem cmd looks for a program in the current folder first, so leave the user's project.
pushd "%~dp0"
if errorlevel 1 exit 0
call py -S ..\scripts\cache_guard.py %* 2>nul
if not "%errorlevel%"=="0" call python -S ..\scripts\cache_guard.py %* 2>nul
if not "%errorlevel%"=="0" call python3 -S ..\scripts\cache_guard.py %* 2>nul
if not "%errorlevel%"=="0" type no_python.json
popd
exit 0
