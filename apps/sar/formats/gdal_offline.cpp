// A VRT can name any source, and can hold Python. These settings make it safe to open one that came from elsewhere.
#include <cpl_http.h>
#include <cpl_vsi_virtual.h>
#include <gdal_priv.h>
#include <ogr_srs_api.h>

#include <cerrno>
#include <list>
#include <startile/apps/sar/formats/gdal.hpp>

namespace startile::formats {

namespace {

/// The formats that radar images, offsets, DEMs and geoids come in. None of their drivers is a client of a service or a
/// database.
constexpr auto local_drivers =
    "VRT DERIVED GTiff COG ENVI ISCE ROI_PAC EHdr GenBin PAux MFF MFF2 RRASTER HFA PCIDSK KEA ERS RST SAGA GSAG GSBG "
    "GS7BG AAIGrid XYZ ISIS2 ISIS3 PDS PDS4 VICAR HDF4 HDF4Image HDF5 HDF5Image netCDF Zarr JP2OpenJPEG PNG NITF SAFE "
    "RS2 RCM TSX COSAR SAR_CEOS CEOS JAXAPALSAR ESAT GFF AirSAR COASP CPG GTX BYN ISG NGSGEOID SRTMHGT DTED USGSDEM "
    "AIG BT GPKG";
constexpr auto local_file_systems = "/vsizip/ /vsigzip/ /vsitar/ /vsi7z/ /vsirar/ /vsisubfile/ /vsisparse/ /vsimem/";

void report_refusal() {
  CPLError(CE_Failure, CPLE_AppDefined, "only local files are read, unless STARTILE_GDAL_UNRESTRICTED=1 is set");
  errno = EACCES;
}

void keep_local_drivers() {
  const CPLStringList kept(CSLTokenizeString(local_drivers));
  for (int n = GDALGetDriverCount() - 1; n >= 0; --n) {
    GDALDriverH driver = GDALGetDriver(n);
    if (kept.FindString(GDALGetDriverShortName(driver)) >= 0) continue;
    GDALDeregisterDriver(driver);
    GDALDestroyDriver(driver);
  }
}

/// The netCDF library has a client of its own, which it uses for any name with the scheme of a URL.
void keep_netcdf_local() {
  GDALDriver* driver = GetGDALDriverManager()->GetDriverByName("netCDF");
  if (driver == nullptr) return;
  // A driver that is a plug-in may not be loaded yet, and then cannot be guarded.
  static const auto open = driver->pfnOpen;
  if (open == nullptr) {
    GDALDeregisterDriver(driver);
    return GDALDestroyDriver(driver);
  }
  driver->pfnOpen = [](GDALOpenInfo* info) -> GDALDataset* {
    const CPLString name(info->pszFilename);
    for (const char* scheme : {"http:", "https:", "dods:", "dap4:", "s3:", "ftp:", "file:"}) {
      if (name.ifind(scheme) == std::string::npos) continue;
      report_refusal();
      return nullptr;
    }
    return open(info);
  };
}

void keep_local_file_systems() {
  // GDAL keeps a pointer to each prefix, and does not free the handler that a new one replaces.
  static auto& replaced = *new std::list<std::pair<std::string, const void*>>;
  const CPLStringList kept(CSLTokenizeString(local_file_systems));
  CPLStringList prefixes(VSIGetFileSystemsPrefixes());
  prefixes.AddString("/vsicurl?");  // GDAL leaves this one out of its list.

  VSIFilesystemPluginCallbacksStruct* refusing = VSIAllocFilesystemPluginCallbacksStruct();
  refusing->stat = [](void*, const char*, VSIStatBufL*, int) {
    report_refusal();
    return -1;
  };
  refusing->open = [](void*, const char*, const char*) -> void* {
    report_refusal();
    return nullptr;
  };
  for (int n = 0; n < prefixes.size(); ++n) {
    if (kept.FindString(prefixes[n]) >= 0) continue;
    replaced.emplace_back(prefixes[n], VSIFileManager::GetHandler(prefixes[n]));
    VSIInstallPluginHandler(replaced.back().first.c_str(), refusing);
  }
  VSIFreeFilesystemPluginCallbacksStruct(refusing);
}

CPLHTTPResult* refuse_fetch(const char*, CSLConstList, GDALProgressFunc, void*, CPLHTTPFetchWriteFunc, void*, void*) {
  report_refusal();
  auto* result = static_cast<CPLHTTPResult*>(CPLCalloc(1, sizeof(CPLHTTPResult)));
  result->nStatus = 1;
  return result;
}

}  // namespace

void keep_gdal_offline() {
  keep_local_drivers();
  keep_netcdf_local();
  keep_local_file_systems();
  CPLHTTPSetFetchCallback(refuse_fetch, nullptr);
  OSRSetPROJEnableNetwork(FALSE);
  CPLSetConfigOption("GDAL_VRT_ENABLE_PYTHON", "NO");
}

}  // namespace startile::formats
